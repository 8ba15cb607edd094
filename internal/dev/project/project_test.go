package project

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var root = os.DirFS("../../..")

// files returns the text of each file with an extension, by path.
func files(t *testing.T, extension string) map[string]string {
	texts := map[string]string{}
	require.NoError(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" {
			return fs.SkipDir
		} else if err != nil || path.Ext(name) != extension {
			return err
		}
		text, err := fs.ReadFile(root, name)
		texts[name] = string(text)
		return err
	}))
	require.NotEmpty(t, texts)
	return texts
}

// source returns all Go code, with white space reduced to single spaces.
func source(t *testing.T) string {
	var all strings.Builder
	for _, text := range files(t, ".go") {
		all.WriteString(squeeze(text) + " ")
	}
	return all.String()
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestEveryGoSnippetIsCompiled(t *testing.T) {
	code, snippets := source(t), 0
	for name, text := range files(t, ".md") {
		for _, match := range regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllStringSubmatch(text, -1) {
			snippets++
			if !strings.Contains(code, squeeze(match[1])) {
				assert.Fail(t, "a snippet is in no Go file", "%s:\n%s", name, match[1])
			}
		}
	}
	assert.Positive(t, snippets)
}

func TestDocsNameFilesAndTestsThatExist(t *testing.T) {
	code := source(t)
	for name, text := range files(t, ".md") {
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)[)#]`).FindAllStringSubmatch(text, -1) {
			_, err := fs.Stat(root, path.Join(path.Dir(name), link[1]))
			assert.NoError(t, err, name)
		}
		for _, test := range regexp.MustCompile(`\b(Test|Benchmark)[A-Z]\w+`).FindAllString(text, -1) {
			if !strings.Contains(code, "func "+test) {
				assert.Fail(t, "no such test", "%s: %s", name, test)
			}
		}
	}
}

func TestInformersLinksLittle(t *testing.T) {
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "github.com/nsinformer/nsinformer/informers").Output()
	require.NoError(t, err)
	assert.Contains(t, string(packages), "k8s.io/client-go/tools/cache")
	assert.NotRegexp(t, "controller-runtime|prometheus|cobra|testify", string(packages))
}
