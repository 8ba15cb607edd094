package informers

import "time"

// WithRetention shortens how long a namespace that is out or deleted is remembered, which outlasts a test on a real clock.
func (o ScopeOptions) WithRetention(period time.Duration) ScopeOptions {
	o.retention = period
	return o
}

// WithLinger shortens how long a namespace stays awake.
func (o ScopeOptions) WithLinger(period time.Duration) ScopeOptions {
	o.linger = period
	return o
}

// Records counts the namespaces of which the scope remembers more than the name.
func (s *Scope) Records() int { return s.driver.Counts().Records }
