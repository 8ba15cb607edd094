package informers

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nsinformer/nsinformer/internal/feed"
	"github.com/nsinformer/nsinformer/internal/gate"
	"github.com/nsinformer/nsinformer/rbacprobe"
)

// needs is what a member asks of each namespace.
type needs struct {
	resource string
	rules    []rbacv1.PolicyRule
}

// A snapshot is what must be read under the scope's lock to explain a namespace.
type snapshot struct {
	gate.Status
	needs    []needs // for each of the faults
	stranded int
}

func (s *Scope) snapshot(status gate.Status) snapshot {
	snapshot := snapshot{Status: status, stranded: s.stranded[status.Namespace]}
	for _, fault := range status.Faults {
		snapshot.needs = append(snapshot.needs, s.members[fault.Member].needs())
	}
	return snapshot
}

var messages = map[Reason]string{
	ReasonWatching:   "up to date",
	ReasonNoInformer: "no informer is running",
	ReasonLoading:    "being listed",
	ReasonDraining:   "withdrawn a moment ago, and waiting for work in flight to end",
	ReasonIncomplete: "RequireAll holds it back until every other namespace is ready",
	ReasonNotWanted:  "the source does not want it",
}

func (s snapshot) explain() NamespaceStatus {
	status := NamespaceStatus{Namespace: s.Namespace, State: State(s.State), Since: s.Since, Reason: Reason(s.Reason)}
	var causes, fixes []string
	var grant []rbacv1.PolicyRule
	for i, fault := range s.Faults {
		d := diagnose(s.needs[i], fault.Err)
		causes, fixes = append(causes, d.cause), append(fixes, d.fix)
		status.Missing, grant = append(status.Missing, d.refused...), append(grant, d.grant...)
	}
	if len(grant) > 0 {
		status.Missing = rbacprobe.Compact(status.Missing)
		causes = append(causes, "denied: "+rbacprobe.Describe(status.Missing))
		fix := fmt.Sprintf("give namespace %s a RoleBinding that grants %s", s.Namespace, rbacprobe.Describe(rbacprobe.Compact(grant)))
		if status.State != StateActive {
			fix += " (a namespace that does not exist is denied too)"
		}
		fixes = append(fixes, fix)
	}
	status.Message, status.Fix = cmp.Or(join(causes), messages[status.Reason]), join(fixes)
	if s.stranded > 0 && status.State == StateParked {
		status.Message += fmt.Sprintf("; %d objects that were being deleted still had finalizers, and so would block the namespace's deletion", s.stranded)
		status.Fix += "; if the namespace is Terminating, remove those finalizers by hand, and use Scope.HoldBinding to prevent this"
	}
	return status
}

// join lists the distinct parts that are not empty.
func join(parts []string) string {
	slices.Sort(parts)
	return strings.TrimPrefix(strings.Join(slices.Compact(parts), "; "), "; ")
}

type diagnosis struct {
	cause, fix string
	// For a denial: what was refused, and what to grant so that the next request is not refused in turn.
	refused, grant []rbacv1.PolicyRule
}

func diagnose(n needs, err error) diagnosis {
	if missing := (*missingRules)(nil); errors.As(err, &missing) {
		return diagnosis{refused: missing.rules, grant: missing.rules}
	}
	request := &feed.Error{Verb: "load"}
	isRequest := errors.As(err, &request)
	cause := fmt.Sprintf("cannot %s %s: %v", request.Verb, n.resource, err)
	switch {
	case isRequest && apierrors.IsForbidden(err):
		d := diagnosis{refused: slices.Clone(n.rules), grant: n.rules}
		d.refused[0].Verbs = []string{request.Verb}
		// The authorizer says so if a binding refers to a role that does not exist.
		if _, detail, found := strings.Cut(err.Error(), ": RBAC: "); found {
			d.cause = detail
		}
		return d
	case apierrors.IsNotFound(err):
		return diagnosis{cause: cause, fix: "install the CRD or API that serves " + n.resource}
	case apierrors.IsUnauthorized(err):
		return diagnosis{cause: cause, fix: "renew the controller's credentials"}
	default:
		return diagnosis{cause: cause, fix: "retries go on; if this lasts, look at the API server's log or the informer's watch error handler"}
	}
}

// explainWhole explains the failure of a cluster-wide list or watch.
func explainWhole(n needs, clusterScoped bool, err error) error {
	d := diagnose(n, err)
	if len(d.grant) > 0 {
		d.cause = "denied: " + rbacprobe.Describe(d.refused) + " across the cluster"
		d.fix = "grant " + rbacprobe.Describe(d.grant) + " with a ClusterRoleBinding, or name namespaces"
		if clusterScoped {
			d.fix = "the kind is cluster-scoped, so no RoleBinding can grant it: grant " + rbacprobe.Describe(d.grant) +
				" with a ClusterRoleBinding, or make the informer optional"
		}
	}
	return fmt.Errorf("%s; %s", d.cause, d.fix)
}

func wrongRole(n needs) string {
	return fmt.Sprintf("%s: denied in every active namespace, and unsynced until allowed in all: add %s to the controller's role",
		n.resource, rbacprobe.Describe(n.rules))
}
