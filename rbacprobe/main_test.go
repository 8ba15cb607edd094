package rbacprobe_test

import (
	"testing"

	"github.com/nsinformer/nsinformer/internal/dev/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }
