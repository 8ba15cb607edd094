package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A target is an object to read.
type target struct {
	key   client.ObjectKey
	label string
}

// targets picks objects at random.
func (r *runner) targets() []target {
	random, kind := rand.New(rand.NewPCG(1, 2)), r.Shape.Kinds[0]
	targets := make([]target, 1024)
	for i := range targets {
		object := random.IntN(r.Shape.objects(kind))
		targets[i] = target{keyOf(kind, object), labelOf(object)}
	}
	return targets
}

// clock returns the time of one read: the median over batches of a millisecond or more.
func (r *runner) clock(period time.Duration, read func(target) (found int, err error)) (float64, error) {
	targets, next := r.targets(), 0
	var times []float64
	for batch, end := 1, time.Now().Add(period); len(times) < 5 || time.Now().Before(end); {
		began := time.Now()
		for range batch {
			next++
			if found, err := read(targets[next%len(targets)]); err != nil || found == 0 {
				return 0, errors.Join(err, fmt.Errorf("reading %v found nothing", targets[next%len(targets)]))
			}
		}
		if took := time.Since(began); took < time.Millisecond {
			batch *= 2
		} else {
			times = append(times, took.Seconds()/float64(batch))
		}
	}
	return median(times), nil
}

func (r *runner) get(t target) (int, error)     { return 1, r.reader.get(t.key) }
func (r *runner) listOne(t target) (int, error) { return r.reader.list(t.key.Namespace) }

func (r *runner) reads(s sample) error {
	const period = 150 * time.Millisecond
	var errs [4]error
	s[getTime], errs[0] = r.clock(period, r.get)
	s[listOneTime], errs[1] = r.clock(period, r.listOne)
	s[listAllTime], errs[2] = r.clock(period, func(target) (int, error) { return r.reader.list("") })
	s[indexTime], errs[3] = r.clock(period, func(t target) (int, error) { return r.reader.lookUp(t.label) })
	return errors.Join(errs[:]...)
}
