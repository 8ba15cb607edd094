package driver

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nsinformer/nsinformer/internal/lifecycle"
	"github.com/nsinformer/nsinformer/internal/listwatch"
	"github.com/nsinformer/nsinformer/internal/store"
	"github.com/nsinformer/nsinformer/rbacprobe"
)

// A NamespaceStatus describes one namespace. Package informers documents the fields.
type NamespaceStatus struct {
	Namespace    string
	State        lifecycle.State
	Since        time.Time
	Reason       lifecycle.Reason
	Message, Fix string
	Missing      []rbacv1.PolicyRule
}

// A snapshot is what must be read under the lock to explain a namespace.
type snapshot struct {
	lifecycle.Status
	needs []*Needs // for each of the faults
	// untried is what required informers need that were not started, as the namespace had denied another.
	untried  []rbacv1.PolicyRule
	stranded int
}

func (d *Driver) snapshot(status lifecycle.Status) snapshot {
	s := snapshot{Status: status, stranded: d.stranded[status.Namespace]}
	for _, fault := range status.Faults {
		if m := d.members[fault.Member]; m != nil {
			s.needs = append(s.needs, m.Needs())
		}
	}
	if status.State == lifecycle.Parked && status.Reason == lifecycle.Denied {
		for member, m := range d.members {
			if member.Role == lifecycle.Required && !member.Skips.Has(status.Namespace) {
				s.untried = append(s.untried, m.Needs().Rules...)
			}
		}
	}
	return s
}

var messages = map[lifecycle.Reason]string{
	lifecycle.Watching:   "up to date",
	lifecycle.NoInformer: "no informer is running",
	lifecycle.Loading:    "being listed",
	lifecycle.Draining:   "withdrawn a moment ago, and waiting for work in flight to end",
	lifecycle.Incomplete: "RequireAll holds it back until every other namespace is ready",
	lifecycle.Unoccupied: "asleep, as it has none of the controller's own resources",
	lifecycle.NotWanted:  "the source does not want it",
	lifecycle.Deleted:    "the namespace has been deleted",
}

func (s snapshot) explain() NamespaceStatus {
	status := NamespaceStatus{Namespace: s.Namespace, State: s.State, Since: s.Since, Reason: s.Reason}
	var causes, fixes []string
	var grant []rbacv1.PolicyRule
	for i, needs := range s.needs {
		d := diagnose(needs, s.Faults[i].Err)
		causes, fixes = append(causes, d.cause), append(fixes, d.fix)
		status.Missing, grant = append(status.Missing, d.refused...), append(grant, d.grant...)
	}
	if len(grant) > 0 {
		status.Missing = rbacprobe.Compact(status.Missing)
		causes = append(causes, "denied: "+rbacprobe.Describe(status.Missing))
		fix := fmt.Sprintf("give namespace %s a RoleBinding that grants %s", s.Namespace, rbacprobe.Describe(rbacprobe.Compact(append(grant, s.untried...))))
		if status.State != lifecycle.Active {
			fix += ", and all else in the controller's role (a namespace that does not exist is denied too)"
		}
		fixes = append(fixes, fix)
	}
	status.Message, status.Fix = cmp.Or(join(causes), messages[status.Reason]), join(fixes)
	if s.stranded > 0 && status.State == lifecycle.Parked {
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

// public describes an error in words that quote no object.
func public(err error) string {
	if object := (*store.ObjectError)(nil); errors.As(err, &object) {
		return object.Public()
	}
	return listwatch.Public(err)
}

// refused returns the permissions that a denial was about. There is at least one.
func refused(needs *Needs, denial error) []rbacv1.PolicyRule {
	if missing := (*missingRules)(nil); errors.As(denial, &missing) {
		return missing.permissions
	}
	request := &listwatch.Error{}
	errors.As(denial, &request)
	i := max(slices.IndexFunc(needs.permissions, func(p rbacv1.PolicyRule) bool { return p.Verbs[0] == request.Verb }), 0)
	return needs.permissions[i : i+1]
}

type diagnosis struct {
	cause, fix string
	// For a denial: what was refused, and what to grant so that the next request is not refused in turn.
	refused, grant []rbacv1.PolicyRule
}

func diagnose(needs *Needs, err error) diagnosis {
	if missing := (*missingRules)(nil); errors.As(err, &missing) {
		return diagnosis{refused: missing.permissions, grant: missing.permissions}
	}
	request := &listwatch.Error{Verb: "load"}
	errors.As(err, &request)
	cause := fmt.Sprintf("cannot %s %s: %s", request.Verb, needs, public(err))
	switch {
	case apierrors.IsForbidden(err):
		// The authorizer says so if a binding refers to a role that does not exist.
		_, detail, _ := strings.Cut(err.Error(), ": RBAC: ")
		return diagnosis{cause: detail, refused: refused(needs, err), grant: needs.Rules}
	case apierrors.IsNotFound(err):
		return diagnosis{cause: "the server does not serve " + needs.String(), fix: "install the CRD or API that serves " + needs.String()}
	case apierrors.IsUnauthorized(err):
		return diagnosis{cause: cause, fix: "renew the controller's credentials"}
	default:
		return diagnosis{cause: cause, fix: "retries go on; if this lasts, the controller's log has the whole error"}
	}
}

// explain explains the failure of the loop's list or watch, in words that quote no object.
func (w *SingleReport) explain(needs *Needs, err error) error {
	d := diagnose(needs, err)
	if len(d.grant) > 0 && w.Fixed != "" {
		d.cause = "denied: " + rbacprobe.Describe(d.refused)
		d.fix = fmt.Sprintf("give namespace %s a RoleBinding that grants %s", w.Fixed, rbacprobe.Describe(d.grant))
	} else if len(d.grant) > 0 {
		d.cause = "denied: " + rbacprobe.Describe(d.refused) + " across the cluster"
		d.fix = "grant " + rbacprobe.Describe(d.grant) + " with a ClusterRoleBinding, or name namespaces"
		if w.ClusterScoped {
			d.fix = "the kind is cluster-scoped, so no RoleBinding can grant it: grant " + rbacprobe.Describe(d.grant) +
				" with a ClusterRoleBinding, or make the informer optional"
		}
	}
	return fmt.Errorf("%s; %s", d.cause, d.fix)
}
