package rights

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsinformer/nsinformer/internal/review"
)

// A Need is what one feed needs in a namespace.
type Need struct {
	// Permissions has one verb and one target in each rule. For a denied feed, what was refused comes first.
	Permissions []rbacv1.PolicyRule
	// Denied says that the feed has ended with a denial, and Parks that this keeps the namespace out.
	Denied, Parks bool
	// Prompt makes a denied feed try again, and any other prove its rights, of which the given one is in doubt.
	Prompt func(doubt rbacv1.PolicyRule)
}

// A Focus is the request that prompted a check. Where one review cannot cover all needs, it asks about that. It may be zero.
type Focus struct {
	Verb     string
	Resource schema.GroupResource
}

const (
	// A review can be blind to a grant, or deny what works, as when an informer has other credentials
	// than the scope. After this many prompts in a row that changed nothing, further ones are rare.
	fruitlessPrompts = 3
	// rareGap is the least time between two rare prompts of one sort, in the whole scope.
	rareGap = 20 * time.Second
)

// A history is what earlier checks of a namespace have done.
type history struct {
	// Checks in a row that prompted a denied feed, that prompted another, and that failed.
	retries, doubts, failures int
	turn                      int // chooses the permission to ask about
}

// A Checker makes the checks. Set its exported fields before Run.
type Checker struct {
	Schedule *Schedule
	// Reviewer is nil with fake clients. Denied feeds are then simply tried again.
	Reviewer *Reviewer
	Needs    func(namespace string) []Need

	// These allow a retry without a review, and prompts that have been fruitless.
	rareGuess, rareRetry, rareDoubt *rate.Limiter
}

// Run checks namespaces until ctx ends.
func (c *Checker) Run(ctx context.Context) {
	rarely := func() *rate.Limiter { return rate.NewLimiter(rate.Every(rareGap), 1) }
	c.rareGuess, c.rareRetry, c.rareDoubt = rarely(), rarely(), rarely()
	c.Schedule.run(ctx, c.check)
}

// A finding is a need about which a review disagrees with its feed.
type finding struct {
	Need
	permission rbacv1.PolicyRule
}

func (c *Checker) check(ctx context.Context, e *entry, focus Focus, background bool) {
	needs := c.Needs(e.namespace)
	if len(needs) == 0 {
		return
	}
	denied := filter(needs, func(n Need) bool { return n.Denied && n.Parks })
	if len(denied) == 0 {
		denied = filter(needs, func(n Need) bool { return n.Denied })
	}
	// If one gets through, the life cycle retries the others.
	retryOne := func() {
		if len(denied) > 0 {
			denied[rand.N(len(denied))].Prompt(rbacv1.PolicyRule{})
		}
	}
	if c.Reviewer == nil || background && len(denied) > 0 && c.rareGuess.Allow() {
		retryOne()
		return
	}
	findings, err := c.review(ctx, e, needs, focus)
	switch {
	case apierrors.IsForbidden(err):
		retryOne() // reviews are closed to the controller
	case err != nil:
		if e.history.failures++; !background && e.history.failures <= fruitlessPrompts {
			c.Schedule.Event(e.namespace, focus) // what prompted this check is still unanswered
		}
	default:
		e.history.failures = 0
		c.prompt(findings, true, &e.history.retries, c.rareRetry)
		c.prompt(findings, false, &e.history.doubts, c.rareDoubt)
	}
}

// prompt acts on the findings about feeds that are denied, or on the others.
func (c *Checker) prompt(findings []finding, denied bool, inARow *int, rare *rate.Limiter) {
	findings = slices.DeleteFunc(slices.Clone(findings), func(f finding) bool { return f.Denied != denied })
	if len(findings) == 0 {
		*inARow = 0
	} else if *inARow++; *inARow <= fruitlessPrompts || rare.Allow() {
		for _, f := range findings {
			f.Prompt(f.permission)
		}
	}
}

func (c *Checker) review(ctx context.Context, e *entry, needs []Need, focus Focus) (findings []finding, _ error) {
	if c.Reviewer.listingsSuffice() {
		listing, err := c.Reviewer.list(ctx, e.namespace)
		if err != nil {
			return nil, err
		}
		if listing.Complete {
			for _, need := range needs {
				if lacks := listing.Lacks(need.Permissions); need.Denied && len(lacks) == 0 {
					findings = append(findings, finding{Need: need})
				} else if !need.Denied && len(lacks) > 0 {
					findings = append(findings, finding{need, lacks[0]})
				}
			}
			return findings, nil
		}
	}
	e.history.turn++
	asked := choose(needs, focus, e.history.turn)
	allowed, err := c.Reviewer.Allowed(ctx, e.namespace, asked.permission)
	// With a webhook down, "no, and an authorizer failed" is all that a deleted binding looks like.
	if err != nil && !errors.Is(err, review.ErrAuthorizer) || allowed != asked.Denied {
		return nil, err
	}
	return []finding{asked}, nil
}

// choose picks the one permission that an access review asks about. It prefers what prompted
// the check, then what parks the namespace. Otherwise the needs take turns, as do their permissions.
func choose(needs []Need, focus Focus, turn int) finding {
	for _, need := range needs {
		if i := slices.IndexFunc(need.Permissions, focus.matches); i >= 0 && !need.Denied {
			return finding{need, need.Permissions[i]}
		}
	}
	if parking := filter(needs, func(n Need) bool { return n.Denied && n.Parks }); len(parking) > 0 {
		needs = parking
	}
	need := needs[turn%len(needs)]
	if need.Denied {
		return finding{need, need.Permissions[0]}
	}
	return finding{need, need.Permissions[turn/len(needs)%len(need.Permissions)]}
}

func (f Focus) matches(permission rbacv1.PolicyRule) bool {
	if len(permission.Resources) == 0 {
		return false
	}
	resource, _, _ := strings.Cut(permission.Resources[0], "/")
	return permission.Verbs[0] == f.Verb && permission.APIGroups[0] == f.Resource.Group && resource == f.Resource.Resource
}

func filter(needs []Need, keep func(Need) bool) []Need {
	return slices.DeleteFunc(slices.Clone(needs), func(n Need) bool { return !keep(n) })
}
