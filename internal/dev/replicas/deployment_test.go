//go:build unix

package replicas

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nsinformer/nsinformer/internal/dev/controlplane"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
)

// A deployment is the replicas of one group, as a user with only RoleBindings.
type deployment struct {
	t     *testing.T
	plane *controlplane.Plane
	settings
	// live holds the processes that should be members, oldest first, and started all that there have been.
	live, started []*process
}

func newDeployment(t *testing.T, s settings) *deployment {
	ctx, plane := t.Context(), testbed.Shared(t)
	user := testbed.NewUser(t, plane, testbed.Rule("", "configmaps", "list,watch,patch"))
	s.Group = types.NamespacedName{Namespace: user.Unbound(), Name: "web"}
	var creating errgroup.Group
	creating.SetLimit(8)
	for _, name := range s.tenants() {
		creating.Go(func() error {
			if err := plane.CreateNamespace(ctx, name); err != nil {
				return err
			}
			_, err := plane.Admin.CoreV1().ConfigMaps(name).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "target"}}, metav1.CreateOptions{})
			if err != nil {
				return err
			}
			return plane.Bind(ctx, name, user.Name, user.Name)
		})
	}
	require.NoError(t, creating.Wait())
	user.GrantRules(s.Group.Namespace, testbed.Rule("coordination.k8s.io", "leases", "get,list,watch,create,update,delete"))
	var err error
	s.Kubeconfig, err = plane.Kubeconfig(user.Name)
	require.NoError(t, err)
	return &deployment{t: t, plane: plane, settings: s}
}

// A process is one replica, and what it has recorded.
type process struct {
	command *exec.Cmd
	log     bytes.Buffer
	exited  chan struct{}
	err     error // set when it has exited

	mu      sync.Mutex // guards the rest
	records []record
	members int
	// held and watches are by namespace.
	held    map[string]tenure
	watches map[string]int
}

type tenure struct{ loaded, lastWrite time.Time }

func (d *deployment) start() *process {
	encoded, err := json.Marshal(d.settings)
	require.NoError(d.t, err)
	p := &process{command: exec.Command(os.Args[0], "-replica", string(encoded)), exited: make(chan struct{}), held: map[string]tenure{}, watches: map[string]int{}}
	p.command.Stderr = &p.log
	_, err = p.command.StdinPipe()
	require.NoError(d.t, err)
	stdout, err := p.command.StdoutPipe()
	require.NoError(d.t, err)
	require.NoError(d.t, p.command.Start())
	go func() {
		defer close(p.exited)
		for decoder := json.NewDecoder(stdout); ; {
			var r record
			if decoder.Decode(&r) != nil {
				break
			}
			p.take(r)
		}
		p.err = p.command.Wait()
	}()
	d.t.Cleanup(func() {
		_ = p.command.Process.Kill() // it may have exited
		<-p.exited
		if assert.NotContains(d.t, p.log.String(), "DATA RACE"); d.t.Failed() {
			d.t.Logf("process %d:\n%s", p.command.Process.Pid, &p.log)
		}
	})
	d.live, d.started = append(d.live, p), append(d.started, p)
	return p
}

func (p *process) take(r record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.records = append(p.records, r)
	switch tenure, held := p.held[r.Namespace]; {
	case r.Kind == regrouped:
		p.members = r.Members
	case r.Kind == gained:
		p.held[r.Namespace] = tenure
	case r.Kind == lost:
		delete(p.held, r.Namespace)
	case r.Kind == watchOpened:
		p.watches[r.Namespace]++
	case r.Kind == watchClosed:
		p.watches[r.Namespace]--
	case r.Kind == handled && held:
		tenure.loaded = r.At
		p.held[r.Namespace] = tenure
	case r.Kind == writeDone && held:
		tenure.lastWrite = r.At
		p.held[r.Namespace] = tenure
	}
}

// since returns the records of some kinds that the process made after a moment.
func (p *process) since(moment time.Time, kinds ...kind) []record {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.records), func(r record) bool { return r.At.Before(moment) || !slices.Contains(kinds, r.Kind) })
}

// remove sends the oldest live process a signal, after which it should be no member.
func (d *deployment) remove(signal syscall.Signal) *process {
	p := d.live[0]
	d.live = d.live[1:]
	require.NoError(d.t, p.command.Process.Signal(signal))
	return p
}

func (d *deployment) scale(replicas int) {
	for len(d.live) < replicas {
		d.start()
	}
	var stopping []*process
	for len(d.live) > replicas {
		stopping = append(stopping, d.remove(syscall.SIGTERM))
	}
	for _, p := range stopping {
		<-p.exited
		require.NoError(d.t, p.err)
	}
}

// change acts, and waits until each namespace is loaded, watched and written to by one live process.
// The long scenarios hold that to a limit.
func (d *deployment) change(what string, limit time.Duration, act func()) {
	d.t.Helper()
	began := time.Now()
	act()
	acted := time.Now()
	testbed.Eventually(d.t, func(c *assert.CollectT) {
		served := map[string]int{}
		for _, p := range d.live {
			p.mu.Lock()
			assert.Equal(c, len(d.live), p.members, "members")
			for name, tenure := range p.held {
				if !tenure.loaded.IsZero() && p.watches[name] == 1 && (d.WriteEvery == 0 || tenure.lastWrite.After(acted)) {
					served[name]++
				}
			}
			p.mu.Unlock()
		}
		assert.Empty(c, slices.DeleteFunc(d.tenants(), func(name string) bool { return served[name] == 1 }), "not served by one replica")
	})
	took := time.Since(began)
	d.t.Logf("%s: %.1f s", what, took.Seconds())
	if *long {
		assert.Less(d.t, took, limit, what)
	}
}

// finish stops the replicas, and checks that each write was sent by the process that had last gained its namespace.
func (d *deployment) finish() {
	d.scale(0)
	leases, err := d.plane.Admin.CoordinationV1().Leases(d.Group.Namespace).List(d.t.Context(), metav1.ListOptions{})
	require.NoError(d.t, err)
	assert.Empty(d.t, leases.Items)

	type entry struct {
		record
		by *process
	}
	var history []entry
	for _, p := range d.started {
		for _, r := range p.since(time.Time{}, gained, writeSent) {
			history = append(history, entry{r, p})
		}
	}
	slices.SortStableFunc(history, func(a, b entry) int { return a.At.Compare(b.At) })
	owners, writes, moves := map[string]*process{}, 0, 0
	for _, e := range history {
		switch owner := owners[e.Namespace]; {
		case e.Kind == writeSent && owner != e.by:
			d.t.Fatalf("process %d wrote to %s at %v, after another had taken it", e.by.command.Process.Pid, e.Namespace, e.At)
		case e.Kind == writeSent:
			writes++
		case owner != nil && owner != e.by:
			moves++
			fallthrough
		default:
			owners[e.Namespace] = e.by
		}
	}
	assert.Positive(d.t, moves)
	d.t.Logf("%d processes, %d moves, %d writes", len(d.started), moves, writes)
}
