// Package rbacprobe says whether a client holds RBAC rules in a namespace and what it lacks,
// and makes the RoleBindings that grant them.
//
//   - A [Prober] needs no rights: it makes self-reviews, which a default cluster opens to every user.
//   - [Prober.Check] says [Denied] only after an access review has said so. An error, a time-out
//     or a failing authorizer gives [Unknown].
//   - Wildcards, subresources and resourceNames are compared by Kubernetes' own code.
//   - [Bind] keeps a RoleBinding in each namespace of a source. It changes no binding that it
//     does not own, and prunes nothing while the source is failing or looks mistyped.
//
// An API server that is starting can deny users who are properly bound. Before you act on a
// denial in a way that is hard to undo, see it repeat after /readyz has answered.
package rbacprobe
