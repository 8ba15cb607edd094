// Package informers runs client-go informers over a changing set of namespaces, with RoleBindings alone.
// Its factories are client-go's interfaces, so a controller changes only its main.
//
// A [Scope] joins a source of namespaces to the informers that are built on it. A namespace is wanted if the source
// names it, and active while its objects are in the informers. It is parked while it is wanted but denied or failing,
// and sleeping while it has none of the resources in ScopeOptions.OnDemand. To withdraw a namespace is to take it out
// of the informers, because the source dropped it or it was parked. A withdrawn or parked namespace is out.
//
//   - What the cache cannot see, it never calls gone. A withdrawal sends handlers nothing, a Get in a namespace
//     that is out fails with an [UnavailableError], and a write there fails with a [FencedError].
//   - A namespace that returns looks like a start: a tombstone for each object that was
//     deleted meanwhile, then an Add for each that exists.
//   - No namespaced resource is requested at cluster scope, unless the source is namespaces.All.
//   - A namespace appears in all synced informers in one step, and leaves in one step.
//   - One tenant cannot stop the rest, and an outage withdraws nothing.
//   - Grants and revocations are noticed, and [Scope.Status] says what is missing.
package informers
