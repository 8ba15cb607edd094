package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
)

// A trial is one run of one contender, as the parent process drives it.
type trial struct {
	*cluster
	shape    shape
	children []child
	sample   sample
}

type child struct {
	process *exec.Cmd
	orders  io.WriteCloser
	answers *json.Decoder
}

// A step adds measures to a trial's sample.
type step func(context.Context, *trial) error

func (c *cluster) try(ctx context.Context, s scenario, who contender, profiles string) (sample, error) {
	t := &trial{cluster: c, shape: s.shape, sample: sample{}}
	defer t.stop()
	if err := c.calm(ctx, s.shape); err != nil {
		return nil, err
	}
	j := job{Shape: s.shape, Contender: who, Kubeconfig: c.kubeconfigs[confinedUser]}
	if who.Way == clusterWide {
		j.Kubeconfig = c.kubeconfigs[clusterUser]
	}
	if profiles != "" {
		j.Profile = filepath.Join(profiles, s.name+" "+who.String())
	}
	for j.Shard = 0; j.Shard < max(s.Shards, 1); j.Shard++ {
		if err := t.spawn(ctx, j); err != nil {
			return nil, err
		}
	}
	err := t.order(order{Do: "sync"})
	for _, step := range s.steps {
		if err == nil && !t.sample.gaveUp() {
			err = step(ctx, t)
		}
	}
	return t.sample, err
}

func (t *trial) spawn(ctx context.Context, j job) error {
	self, err := os.Executable()
	encoded, encodeErr := json.Marshal(j)
	process := exec.CommandContext(ctx, self)
	process.Env, process.Stderr = append(os.Environ(), jobVariable+"="+string(encoded)), os.Stderr
	if j.Contender.Plain {
		process.Env = append(process.Env, "KUBE_FEATURE_WatchListClient=false")
	}
	orders, inErr := process.StdinPipe()
	answers, outErr := process.StdoutPipe()
	if err := errors.Join(err, encodeErr, inErr, outErr); err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return err
	}
	t.children = append(t.children, child{process, orders, json.NewDecoder(answers)})
	return nil
}

// stop ends the children, and gives the server time to close their watches.
func (t *trial) stop() {
	for _, c := range t.children {
		_ = c.orders.Close()
		_ = c.process.Wait() // a failure has shown in an answer
	}
	if t.children != nil {
		time.Sleep(time.Duration(t.shape.Namespaces*len(t.shape.Kinds)) * 400 * time.Microsecond)
	}
	t.children = nil
}

// order has every child do something. Of several shards, the worst measure counts.
func (t *trial) order(o order) error {
	for _, c := range t.children {
		if err := json.NewEncoder(c.orders).Encode(o); err != nil {
			return err
		}
	}
	for _, c := range t.children {
		var answer sample
		if err := c.answers.Decode(&answer); err != nil {
			return err
		}
		for name, value := range answer {
			t.sample[name] = max(t.sample[name], value)
		}
	}
	return nil
}

func memory(_ context.Context, t *trial) error { return t.order(order{Do: "memory"}) }
func reads(_ context.Context, t *trial) error  { return t.order(order{Do: "reads"}) }
func change(_ context.Context, t *trial) error { return t.order(order{Do: "change"}) }

func events(ctx context.Context, t *trial) error {
	const changes = 1000
	return errors.Join(t.order(order{Do: "mark"}), t.write(ctx, t.shape, changes), t.order(order{"events", changes}))
}

func busyReads(ctx context.Context, t *trial) error {
	if err := t.order(order{Do: "set aside"}); err != nil {
		return err
	}
	var group errgroup.Group
	group.Go(func() error { return t.write(ctx, t.shape, 1000) })
	group.Go(func() error { return t.order(order{Do: "busy reads"}) })
	return group.Wait()
}

// restart times the way from the kill until a change in each of 100 namespaces has arrived.
// It also notes when the server was ready for those changes, as a storm of reconnects delays that.
func restart(ctx context.Context, t *trial) error {
	const changes = 100
	if err := errors.Join(t.order(order{Do: "settle"}), t.order(order{Do: "mark"})); err != nil {
		return err
	}
	killed := time.Now()
	if err := t.Restart(ctx); err != nil {
		return err
	}
	t.sample[serverReady] = time.Since(killed).Seconds()
	err := errors.Join(t.write(ctx, t.shape, changes), t.order(order{"recovery", changes}))
	t.sample[fresh] = time.Since(killed).Seconds()
	return err
}

// serverCost compares the server with and without the children's watches, and so comes last.
func serverCost(ctx context.Context, t *trial) error {
	// Pools take two collections to empty.
	busyErr := errors.Join(t.collect(ctx), t.collect(ctx))
	bytes, goroutines, err := t.serverSize(ctx)
	t.stop()
	err = errors.Join(busyErr, err, t.collect(ctx), t.collect(ctx))
	idleBytes, idleGoroutines, idleErr := t.serverSize(ctx)
	watches := float64(t.shape.Namespaces * len(t.shape.Kinds))
	t.sample[serverBytes], t.sample[serverGoroutines] = (bytes-idleBytes)/watches, (goroutines-idleGoroutines)/watches
	return errors.Join(err, idleErr)
}
