package namespaces_test

import (
	"encoding/json"
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gobwas/glob"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nsinformer/nsinformer/namespaces"
)

func TestPatternMatches(t *testing.T) {
	for _, test := range []struct{ text, yes, no string }{
		{`team-{a,b},/^ci-\d{1,3}$/,!team-b`, "team-a ci-1 ci-123", "team-b team-c ci-1234"},
		{"!team-b team-*", "team-a", "team-b team"},
		{"/prod/", "prod my-prod-1", "pro"},
		{"/^((?!not-allowed).)*$/", "a allowed", "not-allowed x-not-allowed-y"},
		{"*,!/^kube-/,!*-old", "a my-kube-x", "kube-system a-old"},
		{"/^a[^/]+$/,b", "ax b", "a"},
		{"prod-*-prod", "prod-a-prod", "prod-prod"},
		{"[ab]-?,x[!0-9]", "a-1 xy", "c-1 a-11 x1"},
		{"team-[a,b]", "team-a team-b", "team-c"},
		{"team{,-{dev,qa}}", "team team-qa", "team-x"},
		{"[a-c]", "a-c", "b"},
		{"1team 007 no null 1e3", "1team 007 no null 1e3", "7 false"},
		{"[]", "", "a"},
	} {
		pattern := parse(t, test.text)
		for name := range strings.FieldsSeq(test.yes) {
			assert.True(t, pattern.Match(name), "%s on %s", test.text, name)
		}
		for name := range strings.FieldsSeq(test.no) {
			assert.False(t, pattern.Match(name), "%s on %s", test.text, name)
		}
	}
}

const cleanText = `007,*-{a,b},/^c\d{1,3}$/,!no`

var untidyTexts = []string{
	" 007 ,\t*-{a,b} ,, /^c\\d{1,3}$/ , !no , 007,",
	"\uFEFF007\r\n*-{a,b}\r\n\r\n/^c\\d{1,3}$/\r\n!no\r\n",
	"# it's [a] list\r007 # x, y\r*-{a,b}\u00a0/^c\\d{1,3}$/\r!no #",
	"---\n# teams\n- 007\n- *-{a,b}\n  - /^c\\d{1,3}$/ # ci\n-\n- !no\n",
	"- '007'\n- \"*-{a,b}\"\n- '/^c\\d{1,3}$/'\n- \"!no\"",
	`["007","*-{a,b}","\/^c\\d{1,3}$\/","!no",""]`,
	"# teams\n[\n  007, *-{a,b}, # more\n  /^c\\d{1,3}$/, !no] # end\n",
	"'" + cleanText + "'",
	"\xff\xfe" + strings.Join(strings.Split(cleanText, ""), "\x00") + "\x00",
}

func TestParseCleansUp(t *testing.T) {
	for _, text := range untidyTexts {
		assert.Equal(t, cleanText, parse(t, text).String(), "%q", text)
	}
	assert.Equal(t, "[]", parse(t, "# nobody\n[ ]\n").String())
}

var badTexts = map[string]string{
	"":                 "empty",
	" ,\n# a\n- \n":    "empty",
	`[""]`:             "empty",
	"a,Team-A":         `"Team-A": no namespace name has "T"`,
	"a_b":              `"a_b"`,
	"a;b":              `"a;b"`,
	"a#b":              `"a#b"`,
	"team - a":         `"-"`,
	"! a":              `"!"`,
	"*,!!a":            `"!!a"`,
	"team-{a,b\nc":     `"team-{a,b": unclosed brace`,
	"team-a}":          `"team-a}"`,
	"team-{a, b}":      `"team-{a, b}": as "team- b"`,
	"team-{a,}":        `as "team-"`,
	"team-[ab":         `"team-[ab": brackets`,
	"x[a-z0-9]":        "one range",
	"team.*":           `"team.*"`,
	"-*":               `"-*"`,
	"x[A-Z]":           `"x[A-Z]"`,
	"*[-]":             "ends with a letter",
	"/a(/":             `"/a(/"`,
	"/a":               `"/a": a regex ends with`,
	"/a, /b/":          "a regex ends with",
	"//":               "regex is empty",
	"!x":               `write "*,!x"`,
	"[a, b":            `no closing "]"`,
	"[a]\n[b]":         `unexpected "[b]"`,
	"*,![a,b]":         "write {a,b}",
	"'a":               "unbalanced quotes",
	`"/\d/"`:           "bad escape",
	"namespaces:\n- a": `"namespaces:"`,
}

func TestParseQuotesWhatIsWrong(t *testing.T) {
	for text, message := range badTexts {
		_, err := namespaces.Parse(text)
		assert.ErrorContains(t, err, message, "%q", text)
	}
}

func TestParseLimits(t *testing.T) {
	for message, text := range map[string]string{
		"1 MiB":         strings.Repeat("a,", 1<<19) + "a",
		"4 MiB":         strings.Repeat("{a,b}", 60),
		"64 KiB":        "/" + strings.Repeat("a", 1<<16+1) + "/",
		"10000 globs":   strings.Repeat("{0,1,2,3,4,5,6,7,8,9}", 4) + "*,x*",
		"63 characters": "*" + strings.Repeat("?", 64),
	} {
		_, err := namespaces.Parse(text)
		require.ErrorContains(t, err, message)
		assert.Less(t, len(err.Error()), 500)
	}
	assert.True(t, parse(t, "*"+strings.Repeat("?", 63)).Match(strings.Repeat("a", 63)))
	assert.False(t, parse(t, strings.Repeat("*a", 30)+"*b*").Match(strings.Repeat("a", 63)))
}

func TestSlowRegexFailsClosedAndSaysSo(t *testing.T) {
	t.Parallel()
	name := strings.Repeat("a", 62) + "b"
	assert.False(t, parse(t, "*,!/^(a+)+$/").Match(name))

	c := consume(t, namespaces.Select(nil, namespaces.Static("aa", name), namespaces.Filter{Pattern: parse(t, "/^(a+)+$/")}))
	c.awaitWanted("aa")
	c.awaitProblem(name + `": left out, because the term "/^(a+)+$/"`)
}

func TestPatternAsFlag(t *testing.T) {
	pattern := parse(t, "default")
	fs := flag.NewFlagSet("", flag.ContinueOnError)
	fs.Var(pattern, "n", "")
	require.NoError(t, fs.Parse([]string{"-n", "team-*", "-n", "!team-b"}))
	require.Error(t, pattern.Set("ok,Bad"))
	assert.Equal(t, "team-*,!team-b", pattern.String())
	assert.Equal(t, "pattern", pattern.Type())
	assert.False(t, new(namespaces.Pattern).Match("a"))
}

func TestPatternAsText(t *testing.T) {
	var project struct{ Allow namespaces.Pattern }
	require.NoError(t, json.Unmarshal([]byte(`{"Allow": "a b-*"}`), &project))
	require.Error(t, json.Unmarshal([]byte(`{"Allow": ""}`), &project))
	assert.True(t, project.Allow.Match("b-1"))
	text, err := json.Marshal(project)
	require.NoError(t, err)
	assert.JSONEq(t, `{"Allow": "a,b-*"}`, string(text))
}

// The model is the glob library, given each term whole.
func TestPatternAgreesWithModel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	names := []string{"a", "b", "1"}
	for i := 0; len(names[i]) < 4; i++ {
		names = append(names, names[i]+"a", names[i]+"b", names[i]+"1", names[i]+"-")
	}
	names = slices.DeleteFunc(names, func(name string) bool { return namespaces.ValidateNames(name) != nil })

	for range 300 {
		var terms []string
		globs := map[bool][]*glob.Pattern{}
		for i := range 1 + random.IntN(4) {
			var term string
			for range 1 + random.IntN(3) {
				term += pick("a", "b", "1", "a-b", "*", "*-*", "?", "{a,b}", "{a*,{b,1}}", "a{,-1}")
			}
			term += pick("", "", "[ab]", "[!a]", "[a-b]")
			excludes := i > 0 && random.IntN(2) == 0
			globs[excludes] = append(globs[excludes], glob.MustCompile(term))
			if excludes {
				term = "!" + term
			}
			terms = append(terms, term)
		}
		random.Shuffle(len(terms), func(i, j int) { terms[i], terms[j] = terms[j], terms[i] })
		list, err := json.Marshal(terms)
		require.NoError(t, err)
		text := pick(string(list), "- "+strings.Join(terms, "\n- "), strings.Join(terms, pick(",", " ,\r\n", " # x\n")), "["+strings.Join(terms, " ")+" ]")

		pattern := parse(t, parse(t, text).String())
		for _, name := range names {
			matches := func(g *glob.Pattern) bool { return g.Match(name) }
			if want := slices.ContainsFunc(globs[false], matches) && !slices.ContainsFunc(globs[true], matches); want != pattern.Match(name) {
				require.Failf(t, "wrong match", "%q on %q should be %v", text, name, want)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range untidyTexts {
		f.Add(text, "x-a")
	}
	for text := range badTexts {
		f.Add(text, "a")
	}
	f.Add(`["[ab]x", "c[!d]*"]`, "ax")
	f.Fuzz(func(t *testing.T, text, name string) {
		pattern, err := namespaces.Parse(text)
		if err != nil {
			assert.Nil(t, pattern)
			return
		}
		again := parse(t, pattern.String())
		assert.Equal(t, pattern.String(), again.String())
		assert.Equal(t, pattern.Match(name), again.Match(name))
	})
}
