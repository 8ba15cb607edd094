// Package namespaces says which namespaces a controller wants.
//
//   - An empty, missing or broken setting never means all. Only [All] does.
//   - A [Source] reports valid namespace names and nothing else.
//   - A source that does not know yet gives no answer, never an empty one, and
//     says why in [Change.Problems]. A combination answers when all its parts have.
//   - A malformed value, a failed request or a restarting server drops no name.
//   - A Terminating namespace stays wanted until it is gone.
//   - The only cluster-wide right in use is list and watch on namespaces, and only
//     to find names that nobody listed: see [Discover].
//
// Most programs call [AddFlags] and leave the choice to their operator.
// [Parse] describes the syntax that flags, files and ConfigMaps share.
package namespaces
