package namespaces

import "testing"

// SetServiceAccountFile makes Own read path for the rest of the test.
func SetServiceAccountFile(t *testing.T, path string) {
	previous := serviceAccountNamespace
	serviceAccountNamespace = path
	t.Cleanup(func() { serviceAccountNamespace = previous })
}
