package namespaces_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nsinformer/nsinformer/namespaces"
)

func TestQualifiedNamesRoundTrip(t *testing.T) {
	for text, want := range map[string]types.NamespacedName{
		"app":           {Namespace: "own", Name: "app"},
		"team/app.v1:x": {Namespace: "team", Name: "app.v1:x"},
	} {
		name, err := namespaces.ParseQualified(text, "own")
		require.NoError(t, err)
		assert.Equal(t, want, name)
		assert.Equal(t, text, namespaces.FormatQualified(name, "own"))
	}
}

func TestBadQualifiedNamesAreQuoted(t *testing.T) {
	for _, text := range []string{"", "/", "/a", "a/", "a/b/c", "A/b", "*/b", "a/..", "a/ b", "bare"} {
		_, err := namespaces.ParseQualified(text, "")
		assert.ErrorContains(t, err, `"`+text+`"`)
	}
}
