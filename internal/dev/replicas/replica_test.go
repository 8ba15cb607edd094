//go:build unix

package replicas

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"regexp"
	"sync"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nsinformer/nsinformer/informers"
	"github.com/nsinformer/nsinformer/internal/dev/testbed"
	"github.com/nsinformer/nsinformer/namespaces"
)

var (
	long      = flag.Bool("long", false, "run the scenarios that take minutes, and check their times")
	asReplica = flag.String("replica", "", "be a replica with these settings, instead of running tests")
)

func TestMain(m *testing.M) {
	if flag.Parse(); *asReplica == "" {
		testbed.Main(m)
	} else if err := runReplica(*asReplica); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// settings are what a test tells its replicas.
type settings struct {
	Kubeconfig  string
	Group       types.NamespacedName
	Tenants     int
	DrainPeriod time.Duration
	// WriteEvery is the pause between writes to each namespace. With zero, the replica is idle.
	WriteEvery time.Duration
}

func (s settings) tenants() []string {
	names := make([]string, s.Tenants)
	for i := range names {
		names[i] = fmt.Sprintf("%s-team-%d", s.Group.Namespace, i)
	}
	return names
}

// A record is one line of a replica's output. All replicas read the same clock.
type record struct {
	At        time.Time
	Kind      kind
	Namespace string
	Members   int
}

type kind string

const (
	gained       kind = "gained"
	lost         kind = "lost"
	regrouped    kind = "members"
	handled      kind = "handler call"
	read         kind = "read"
	watchOpened  kind = "watch opened"
	watchClosed  kind = "watch closed"
	writeSent    kind = "write sent"
	writeDone    kind = "write done"
	leaseRequest kind = "lease request"
)

var output sync.Mutex

func emit(r record) {
	r.At = time.Now()
	output.Lock()
	defer output.Unlock()
	_ = json.NewEncoder(os.Stdout).Encode(r) // it fails only if the test has gone
}

// runReplica is a careless controller. Once it has seen a namespace it writes
// there for ever, so only the scope keeps it from being a second writer.
func runReplica(encoded string) error {
	var s settings
	if err := json.Unmarshal([]byte(encoded), &s); err != nil {
		return err
	}
	config, err := clientcmd.BuildConfigFromFlags("", s.Kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1
	config.Wrap(recordRequests) // before the scope, and so below its fence

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // which ends with the test, however that ends
		os.Exit(1)
	}()
	source := recordedSource{namespaces.Share(config, namespaces.Static(s.tenants()...), s.Group)}
	scope, err := informers.NewScope(ctx, config, source, informers.ScopeOptions{DrainPeriod: s.DrainPeriod})
	if err != nil {
		return err
	}
	client := kubernetes.NewForConfigOrDie(config)
	factory := informers.NewSharedInformerFactory(scope, client, 0)

	writing := map[string]bool{}
	_, err = factory.Core().V1().ConfigMaps().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(object any) {
		configMap := object.(*corev1.ConfigMap)
		emit(record{Kind: handled, Namespace: configMap.Namespace})
		if s.WriteEvery > 0 && !writing[configMap.Namespace] {
			writing[configMap.Namespace] = true
			go wait.Forever(func() { write(client, configMap) }, s.WriteEvery)
		}
	}})
	if err != nil {
		return err
	}
	factory.Start(ctx.Done())
	<-ctx.Done()
	scope.Wait()
	return nil
}

func write(client kubernetes.Interface, configMap *corev1.ConfigMap) {
	patch := fmt.Appendf(nil, `{"data": {"written": "%d"}}`, time.Now().UnixNano())
	_, err := client.CoreV1().ConfigMaps(configMap.Namespace).Patch(context.Background(), configMap.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err == nil {
		emit(record{Kind: writeDone, Namespace: configMap.Namespace})
	}
}

// A recordedSource records each change before the scope hears of it.
type recordedSource struct{ namespaces.Source }

func (s recordedSource) Watch(ctx context.Context, report func(namespaces.Change)) {
	s.Source.Watch(ctx, func(change namespaces.Change) {
		for _, name := range change.Added {
			emit(record{Kind: gained, Namespace: name})
		}
		for _, name := range change.Removed {
			emit(record{Kind: lost, Namespace: name})
		}
		emit(record{Kind: regrouped, Members: len(change.Share.Members)})
		report(change)
	})
}

var requestPath = regexp.MustCompile(`/namespaces/([^/]+)/([^/]+)`)

func recordRequests(next http.RoundTripper) http.RoundTripper {
	return testbed.RoundTripper(func(r *http.Request) (*http.Response, error) {
		path := requestPath.FindStringSubmatch(r.URL.Path)
		switch {
		case path == nil:
		case path[2] == "leases":
			emit(record{Kind: leaseRequest})
		case r.Method != http.MethodGet:
			emit(record{Kind: writeSent, Namespace: path[1]})
		default:
			emit(record{Kind: read, Namespace: path[1]})
			response, err := next.RoundTrip(r)
			if err == nil && response.StatusCode == http.StatusOK && r.URL.Query().Has("watch") {
				emit(record{Kind: watchOpened, Namespace: path[1]})
				response.Body = watchBody{response.Body, sync.OnceFunc(func() { emit(record{Kind: watchClosed, Namespace: path[1]}) })}
			}
			return response, err
		}
		return next.RoundTrip(r)
	})
}

type watchBody struct {
	io.ReadCloser
	closed func()
}

func (b watchBody) Close() error {
	b.closed()
	return b.ReadCloser.Close()
}
