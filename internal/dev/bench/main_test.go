package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) {
	if os.Getenv(jobVariable) != "" {
		main()
		return
	}
	m.Run()
}

func TestEveryContenderRuns(t *testing.T) {
	contenders := append(field(rivals, allEntries...), contender{Entry: typed, Way: onDemand})
	scenarios = []scenario{{"small", "Small", configMaps(2), contenders, nil}}
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out, settings{rounds: 1}))
	for _, c := range contenders {
		assert.Regexp(t, `\| `+c.String()+` \| [\d.]+ m?s \|`, out.String())
	}
}

func TestReport(t *testing.T) {
	us, them, other := contender{typed, ours, false}, contender{typed, peer, false}, contender{ctrlRuntime, peer, false}
	r := results{
		us:    {{syncTime: 0.9}, {syncTime: 1}, {syncTime: 1.1}},
		them:  {{syncTime: 25, unfinished: 1}},
		other: {{syncTime: 4}},
	}
	assert.Equal(t, "1 s ±10%", r.cell(us, syncTime))
	assert.Equal(t, "over 25 s", r.cell(them, syncTime))
	assert.Equal(t, "**4**", r.advantage(us, syncTime), "the better peer counts")
}
