package namespaces

import "context"

// invalid is what a constructor returns for a mistake. Watched all the same, it never answers.
type invalid struct{ err error }

func (i invalid) Validate() error { return i.err }

func (i invalid) Watch(ctx context.Context, report func(Change)) {
	report(Change{Problems: map[string]error{"source": i.err}, Pending: true})
	<-ctx.Done()
}
