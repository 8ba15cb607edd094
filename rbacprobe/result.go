package rbacprobe

import rbacv1 "k8s.io/api/rbac/v1"

// A Verdict says whether rules are held.
type Verdict int

const (
	// Unknown means that there is no answer. It is no evidence of a denial.
	Unknown Verdict = iota
	// Allowed means that every rule is held.
	Allowed
	// Denied means that at least one permission is not held.
	Denied
)

// String returns "unknown", "allowed" or "denied".
func (v Verdict) String() string {
	switch v {
	case Allowed:
		return "allowed"
	case Denied:
		return "denied"
	default:
		return "unknown"
	}
}

// MarshalText makes a Verdict a string in JSON.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// A Result is the answer for one namespace.
type Result struct {
	Verdict Verdict
	// Missing is what is not held, compact and sorted. It is set only when Denied.
	Missing []rbacv1.PolicyRule
	// Reason is the authorizer's explanation of a denial, if it gave one: for
	// example, that a RoleBinding refers to a ClusterRole that does not exist.
	Reason string
	// Err says why the verdict is Unknown, and is nil otherwise.
	Err error
}

func lacking(missing []rbacv1.PolicyRule, reason string) Result {
	if len(missing) == 0 {
		return Result{Verdict: Allowed}
	}
	return Result{Verdict: Denied, Missing: Compact(missing), Reason: reason}
}
