package namespaces_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/nsinformer/nsinformer/internal/dev/testbed"
)

func TestMain(m *testing.M) {
	// The clock behind regex time limits stops by itself, a second after the last match.
	testbed.Main(m, goleak.IgnoreAnyFunction("github.com/dlclark/regexp2.runClock"))
}
