package rbacprobe_test

import (
	"testing"

	"github.com/nsinformer/nsinformer/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }
