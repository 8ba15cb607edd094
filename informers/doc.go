// Package informers runs client-go informers over a changing set of namespaces,
// with RoleBindings alone. A [Scope] decides which namespaces are active; the
// factories are client-go's interfaces, so a controller changes only its main.
//
//   - No namespaced resource is requested at cluster scope, unless the source is namespaces.All.
//   - A namespace appears in all of a scope's informers in one step, and leaves in one step.
//   - A namespace that is denied, missing or failing is parked, with a reason, and retried.
//   - Only a confirmed denial or the source withdraws a namespace. An outage never does.
//   - Withdrawal is not deletion. Handlers get tombstones that [IsWithdrawn] recognises,
//     and writes to the namespace fail with a [FencedError] before its objects vanish.
//   - Grants and revocations are noticed within seconds, on a bounded request budget.
package informers
