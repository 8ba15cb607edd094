package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

// A trial is one run of one contender, as the parent process drives it.
type trial struct {
	*cluster
	shape  shape
	child  *child // nil once it has ended
	sample sample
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
	if err := c.calm(ctx); err != nil {
		return nil, err
	}
	c.stormed = who.Way == peer && s.Namespaces >= 1000 && s.QPS == 0
	j := job{Shape: s.shape, Contender: who, Kubeconfig: c.kubeconfigs[confinedUser]}
	switch who.Way {
	case clusterWide:
		j.Kubeconfig = c.kubeconfigs[clusterUser]
	case onDemandAll:
		j.Kubeconfig = c.kubeconfigs[ownKindUser]
	}
	if profiles != "" {
		j.Profile = filepath.Join(profiles, s.name+" "+who.String())
	}
	if err := t.spawn(ctx, j); err != nil {
		return nil, err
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
	process.Env = append(process.Env, "KUBE_FEATURE_WatchListClient="+strconv.FormatBool(j.Contender.Streaming))
	orders, inErr := process.StdinPipe()
	answers, outErr := process.StdoutPipe()
	if err := errors.Join(err, encodeErr, inErr, outErr); err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return err
	}
	t.child = &child{process, orders, json.NewDecoder(answers)}
	return nil
}

// stop ends the child, and gives the server time to close its watches.
func (t *trial) stop() {
	if t.child != nil {
		_ = t.child.orders.Close()
		_ = t.child.process.Wait() // a failure has shown in an answer
		t.child = nil
		time.Sleep(time.Duration(t.sample[watches]) * 300 * time.Microsecond)
	}
}

// order has the child do something, and adds what that measures to the sample.
func (t *trial) order(o order) error {
	if err := json.NewEncoder(t.child.orders).Encode(o); err != nil {
		return err
	}
	return t.child.answers.Decode(&t.sample)
}

func memory(_ context.Context, t *trial) error { return t.order(order{Do: "memory"}) }
func reads(_ context.Context, t *trial) error  { return t.order(order{Do: "reads"}) }
func wake(_ context.Context, t *trial) error   { return t.order(order{Do: "wake"}) }
func change(_ context.Context, t *trial) error { return t.order(order{Do: "change"}) }

func events(ctx context.Context, t *trial) error {
	const changes = 1000
	return errors.Join(t.order(order{Do: "mark"}), t.write(ctx, t.shape, changes), t.order(order{"events", changes}))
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

// serverCost compares the server with and without the child's watches, and so comes last.
func serverCost(ctx context.Context, t *trial) error {
	// Pools take two collections to empty.
	busyErr := errors.Join(t.collect(ctx), t.collect(ctx))
	bytes, goroutines, err := t.serverSize(ctx)
	t.stop()
	err = errors.Join(busyErr, err, t.collect(ctx), t.collect(ctx))
	idleBytes, idleGoroutines, idleErr := t.serverSize(ctx)
	t.sample[serverBytes], t.sample[serverGoroutines] = (bytes-idleBytes)/t.sample[watches], (goroutines-idleGoroutines)/t.sample[watches]
	return errors.Join(err, idleErr)
}
