package rbacprobe

// An Action is what [Bind] did about one RoleBinding.
type Action string

const (
	// Created means that the binding was missing.
	Created Action = "created"
	// Configured means that the binding had another role or other subjects, or was being deleted and has been made again.
	Configured Action = "configured"
	// Unchanged means that the binding was right already, whoever owns it.
	Unchanged Action = "unchanged"
	// Pruned means that the binding was deleted, because its namespace is not selected or its name is a former one.
	Pruned Action = "pruned"
	// Skipped means that the namespace is being deleted, or that a finalizer holds a deleted binding.
	Skipped Action = "skipped"
	// Failed means that the binding is not as it should be.
	Failed Action = "failed"
)

// An Outcome is an Action in one namespace.
type Outcome struct {
	// Namespace is empty for a failure of the selection as a whole, or of the list of RoleBindings.
	Namespace string
	// Name is that of the RoleBinding.
	Name   string
	Action Action
	// Err says why the Action is Failed or Skipped.
	Err error
}

// A Pass is the state in which one round of [Bind] over all namespaces has left them.
type Pass struct {
	// Selected holds the source's namespaces, sorted.
	Selected []string
	// Bound holds those of them that have their binding, and the namespaces whose binding was kept because of Err, sorted.
	// Someone else's binding counts only in a namespace that this call of Bind has seen selected.
	// It is nil if the RoleBindings could not be listed, and otherwise not nil.
	Bound []string
	// Err is what kept the pass from pruning. It leaves out failures in single namespaces.
	Err error
}
