// Package namespaces says which namespaces a controller wants.
//
// A namespace is wanted if the operator has asked for it, whether or not it exists or the
// controller has rights there. A [Source] reports the wanted names to a consumer, such as a
// scope of package informers, as a series of [Change] values. Its answer is the first Change
// that gives the whole set, which may be empty. A problem is a standing reason why the set may
// be wrong or out of date, such as a missing right. A combination, such as [Union], is a source
// made of others, which are its parts. A candidate is a name that a [Filter] may pick.
//
//   - An empty, missing or broken setting never means all, unless the author or operator opts in.
//   - A source reports valid namespace names and nothing else.
//   - A source that does not know yet gives no answer, never an empty one, and
//     says why in [Change.Problems]. A combination answers when all its parts have.
//   - A malformed value, a failed request or a restarting server drops no name.
//   - A Terminating namespace stays wanted until it is gone.
//   - A namespace is reported as deleted only if that is certain.
//   - The only cluster-wide right in use is list and watch on namespaces, and only
//     to find names that nobody listed: see [Discover].
//
// Most programs call [AddFlags] and leave the choice to their operator.
// [Parse] describes the syntax that flags, files and ConfigMaps share.
package namespaces
