package namespaces_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nsinformer/nsinformer/namespaces"
)

const fileNoticed = 2 * time.Second

func write(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}

func TestFileKeepsTheLastGoodSet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "list")
		c := consume(t, namespaces.File(nil, path))
		assert.False(t, c.after(fileNoticed).answered)
		assert.ErrorIs(t, c.view().problems, os.ErrNotExist)

		write(t, path, "a b")
		assert.Equal(t, []string{"a", "b"}, c.after(fileNoticed).first)
		for text, message := range map[string]string{"": "empty", "a B": `"B"`, "a*": "needs a cluster", strings.Repeat("a ", 1<<20): "1 MiB"} {
			write(t, path, text)
			assert.ErrorContains(t, c.after(fileNoticed).problems, message)
		}
		require.NoError(t, os.Remove(path))
		assert.ErrorIs(t, c.after(fileNoticed).problems, os.ErrNotExist)
		require.NoError(t, os.Mkdir(path, 0o700))
		assert.ErrorContains(t, c.after(fileNoticed).problems, "not a regular file")
		require.NoError(t, os.Remove(path))
		assert.Empty(t, c.view().removed)

		write(t, path, "b c")
		assert.Equal(t, []string{"b", "c"}, c.after(fileNoticed).names)
		assert.Equal(t, []string{"a"}, c.view().removed)
		write(t, path, "[]")
		assert.Empty(t, c.after(fileNoticed).names)
		assert.NoError(t, c.view().problems)
	})
}

func TestFileIgnoresHalfAWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "list")
		write(t, path, "a b")
		c := consume(t, namespaces.File(nil, path))
		c.after(fileNoticed)
		// The steps drift against the polling period, so reads fall on each of them.
		for range 20 {
			for _, text := range []string{"", "a"} {
				write(t, path, text)
				assert.NoError(t, c.after(100*time.Millisecond).problems)
			}
			write(t, path, "a b")
			c.after(1030 * time.Millisecond)
		}
		assert.Equal(t, []string{"a", "b"}, c.view().names)
		assert.Empty(t, c.view().removed)
	})
}

func TestFileFollowsTheKubeletsSwap(t *testing.T) {
	t.Chdir(t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		require.NoError(t, os.Symlink("..data/list", "list"))
		c := consume(t, namespaces.File(nil, "list"))
		for _, name := range []string{"a", "b", "c"} {
			old, _ := os.Readlink("..data")
			require.NoError(t, os.Mkdir(name, 0o700))
			write(t, name+"/list", name)
			require.NoError(t, os.Symlink(name, "..data_tmp"))
			require.NoError(t, os.Rename("..data_tmp", "..data"))
			require.NoError(t, os.RemoveAll(old))
			assert.Equal(t, []string{name}, c.after(fileNoticed).names)
		}
	})
}
