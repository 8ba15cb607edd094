package namespaces

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/lru"

	"github.com/nsinformer/nsinformer/internal/problems"
)

// maxFormer is how many removed names are remembered, so that a later deletion can be reported,
// and how many deleted names, so that their re-creation can.
const maxFormer = 10_000

// self owns a source's own problems. The problems of its parts are owned by the parts' indexes.
const self = -1

// A reporter turns what a source learns into the Changes that one consumer gets, at a
// cost that follows the size of the change. It is not safe for concurrent use.
type reporter struct {
	report   func(Change)
	answered bool
	wanted   sets.Set[string]
	former   *lru.Cache // names that the consumer was told to remove, and has not had back or heard deleted
	gone     *lru.Cache // names that the consumer was told are deleted, and has not heard recreated
	problems problems.Set[int]
	solved   sets.Set[string] // subjects whose relayed problem ends with the next complete flush

	// What the consumer has not been told yet.
	flipped         sets.Set[string] // names that entered or left wanted
	touched         sets.Set[string]
	deleted         []string
	recreated       []string
	changedProblems map[string]error
}

func newReporter(report func(Change)) *reporter {
	return &reporter{
		report: report, wanted: sets.New[string](), former: lru.New(maxFormer), gone: lru.New(maxFormer),
		solved: sets.New[string](), flipped: sets.New[string](), touched: sets.New[string](),
	}
}

func (r *reporter) setWanted(name string, wanted bool) {
	if r.wanted.Has(name) != wanted {
		setMember(r.wanted, name, wanted)
		setMember(r.flipped, name, !r.flipped.Has(name))
	}
}

func setMember(set sets.Set[string], name string, member bool) {
	if member {
		set.Insert(name)
	} else {
		set.Delete(name)
	}
}

// markTouched notes that Namespace objects changed. Only wanted ones are reported.
func (r *reporter) markTouched(names ...string) {
	if r.answered {
		r.touched.Insert(names...)
	}
}

// markDeleted notes that Namespaces were seen deleted just now. The next flush reports those that
// the consumer once had and no longer has. It forgets the rest, which may soon be created again.
func (r *reporter) markDeleted(names ...string) { r.deleted = append(r.deleted, names...) }

// markExisting notes that Namespaces were seen just now. The next flush reports those that the consumer takes for deleted.
func (r *reporter) markExisting(names ...string) {
	for _, name := range names {
		if _, gone := r.gone.Get(name); gone {
			r.gone.Remove(name)
			r.recreated = append(r.recreated, name)
		}
	}
}

// passOn takes what a part's Change says about Namespace objects.
func (r *reporter) passOn(change Change) {
	r.markDeleted(change.Deleted...)
	r.markExisting(change.Recreated...)
	r.markTouched(change.Touched...)
}

// setProblem raises an owner's problem or, given nil, clears it. A repetition is not reported.
func (r *reporter) setProblem(owner int, subject string, err error) {
	if !r.problems.Put(owner, subject, err) {
		return
	}
	if r.changedProblems == nil {
		r.changedProblems = map[string]error{}
	}
	r.changedProblems[subject] = r.problems.Get(subject)
}

// relayProblem is setProblem for the only part of a source that is slower than that part. The problem's end
// waits for the next complete flush. Otherwise a consumer would see no problem while names are still
// missing because of it, and might remove what it keeps for those namespaces.
func (r *reporter) relayProblem(subject string, err error) {
	postpone := err == nil && r.answered
	setMember(r.solved, subject, postpone)
	if !postpone {
		r.setProblem(0, subject, err)
	}
}

// flush reports what is new. complete says that wanted is the whole set, and until it first does, no name is reported.
func (r *reporter) flush(complete bool) {
	if complete && len(r.solved) > 0 {
		for subject := range r.solved {
			r.setProblem(0, subject, nil)
		}
		r.solved = sets.New[string]()
	}
	first := complete && !r.answered
	r.answered = r.answered || complete
	var change Change
	if r.answered {
		change = r.takeNames()
	}
	change.Problems, change.Pending = r.changedProblems, !r.answered
	r.changedProblems, r.deleted, r.recreated = nil, nil, nil
	if first || change.hasNews() {
		r.report(change)
	}
}

// takeNames returns the names that the consumer has not been told of yet.
func (r *reporter) takeNames() (change Change) {
	change.Recreated = r.recreated
	deleted := sets.New(r.deleted...)
	for _, name := range sets.List(deleted) {
		if _, former := r.former.Get(name); !r.wanted.Has(name) && (former || r.flipped.Has(name)) {
			change.Deleted = append(change.Deleted, name)
			r.gone.Add(name, nil)
			r.former.Remove(name)
		}
	}
	for _, name := range sets.List(r.flipped) {
		if r.wanted.Has(name) {
			change.Added = append(change.Added, name)
			r.former.Remove(name)
			continue
		}
		change.Removed = append(change.Removed, name)
		if !deleted.Has(name) {
			r.former.Add(name, nil)
		}
	}
	for _, name := range sets.List(r.touched) {
		if r.wanted.Has(name) {
			change.Touched = append(change.Touched, name)
		}
	}
	// A cleared map would keep its size, and make each later flush as slow as the largest.
	r.flipped, r.touched = sets.New[string](), sets.New[string]()
	return change
}

func namespaceSubject(name string) string { return fmt.Sprintf("namespace %q", name) }
