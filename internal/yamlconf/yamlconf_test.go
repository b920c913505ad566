package yamlconf

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/srcloc"
)

type testDocument struct {
	Name    srcloc.Located[string] `yaml:"name"`
	Items   []string               `yaml:"items"`
	Count   uint8                  `yaml:"max_count"`
	Ratio   float64                `yaml:"ratio"`
	Enabled *bool                  `yaml:"enabled"`
	Timeout time.Duration          `yaml:"timeout"`
	Labels  map[string]string      `yaml:"labels"`
}

func TestDecode(t *testing.T) {
	t.Parallel()
	located := srcloc.Located[string]{Value: "a", Source: srcloc.Source{File: "f", Line: 2}}
	for input, expected := range map[string]testDocument{
		"# only a comment":                                  {},
		"\ufeff# comment\r\nname: a\r\n":                    {Name: located},
		"\xff\xfe\n\x00n\x00a\x00m\x00e\x00:\x00 \x00a\x00": {Name: located},
		"Max-Count: 255\nratio: 0.5\ntimeout: 90":           {Count: 255, Ratio: 0.5, Timeout: 90 * time.Second},
		"enabled: Off\nitems: a":                            {Enabled: new(false), Items: []string{"a"}},
		"items: [a, null, 1.10]":                            {Items: []string{"a", "1.10"}},
		"<<: {ratio: 1, max_count: 2}\nratio: 3":            {Ratio: 3, Count: 2},
		"labels: {a: &x b, c: *x}":                          {Labels: map[string]string{"a": "b", "c": "b"}},
		"{items: [db.test:5432, preset:npm]}":               {Items: []string{"db.test:5432", "preset:npm"}},
		"{items: [https://a.test:1,2001:db8::/32]}":         {Items: []string{"https://a.test:1", "2001:db8::/32"}},
		"{items: [\n  a.test:1,\n  b.test:2\n]}":            {Items: []string{"a.test:1", "b.test:2"}},
		`{"items":["a.test:1"],"ratio" :null}`:              {Items: []string{"a.test:1"}},
		"{items: preset:npm}":                               {Items: []string{"preset:npm"}},
		"{items:preset:npm}":                                {Items: []string{"preset:npm"}},
		"items: |-\n  a.test:1\n":                           {Items: []string{"a.test:1"}},
	} {
		var actual testDocument
		if err := Decode("f", []byte(input), &actual); err != nil || !reflect.DeepEqual(actual, expected) {
			t.Errorf("%q: decoded %+v, %v, expected %+v", input, actual, err, expected)
		}
	}
}

func TestDecodeRejectsInvalidInput(t *testing.T) {
	t.Parallel()
	aliasBomb := "a0: &a0 [x]\n"
	for i := range 8 {
		aliasBomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 10))
	}
	for _, c := range []struct{ input, expected string }{
		{"namx: a", `f:1: unknown key "namx"`},
		{"max_count: 1\nmax-count: 2", "f:2: the key"},
		{"max_count: 256", "from 0 to 255"},
		{"ratio: nan", "non-negative"},
		{"enabled: maybe", "neither true nor false"},
		{"timeout: soon", "not a duration"},
		{"name: [a]", "expected a single value"},
		{"labels: a", "expected a mapping"},
		{"items:\n  -a\n  -b", "not as a list"},
		{"items: [“a”]", "curly quote"},
		{"items: [*.pem]", "no such anchor"},
		{"items: !a b", "as a tag"},
		{"name: a\n---\nname: b", "second YAML document"},
		{"name: \ufdd0", "U+FDD0"},
		{"items: [a", "not valid YAML"},
		{"```yaml\nname: a\n```\n", "f:1: this is not valid YAML: the line is a Markdown"},
		{"labels:\n  a:\u00a02\n  b: 9\n", "U+00A0"},
		{"name: a\nlabels:\n\ta: [a]\n\tb: b", "f:3: this is not valid YAML: the line is indented"},
		{strings.Repeat("[", maxDepth+1), "nested more than"},
		{aliasBomb, "expands to more than"},
		{strings.Repeat("#", MaxFileSize+1), "larger than 4 MB"},
	} {
		err := Decode("f", []byte(c.input), &testDocument{})
		if _, ok := errors.AsType[*srcloc.Error](err); !ok || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("%.60q: error = %v, expected %q", c.input, err, c.expected)
		}
	}
}

func TestSetKey(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ input, key, value, expected string }{
		{"", "a", "1", "a: 1\n"},
		{"# comment\n\n# a: 2", "a", "1", "# comment\n\n# a: 2\na: 1\n"},
		{"b:   2\r\n", "a", "x:1", "b:   2\r\na: x:1\r\n"},
		{"  b: 2\n", "a", "1", "  b: 2\n  a: 1\n"},
		{
			"x:   1\n\n# head\nA: 2 # line\n\n# next\ny:   [ 1 ]\n", "a", "3",
			"x:   1\n\n# head\nA: 3 # line\n\n# next\ny:   [ 1 ]\n",
		},
		{"a: # line\n- x\n- y\n# foot\n", "a", `["z"]`, "a: [\"z\"] # line\n# foot\n"},
		{"a: [x, y] # line\n", "a", `"#z"`, "a: \"#z\" # line\n"},
		{"a:\nb: 1\n", "a", "2", "a: 2\nb: 1\n"},
		{"---\na: |\n  x\n  y\nb: 1\n", "a", `{"k":"v"}`, "---\na: {\"k\": \"v\"}\nb: 1\n"},
		{
			"k:\n  # head\n  a: 1\n\n  b: u:2 # line\n# foot\n", "k.a", "3",
			"k:\n  # head\n  a: 3\n\n  b: u:2 # line\n# foot\n",
		},
		{"k: {a: 1, b: 2} # line\nc: 3\n", "k.b", "4", "k: {a: 1, b: 4} # line\nc: 3\n"},
		{"k.a: 1\n", "k.a", "2", "k.a: 2\n"},
		{"# head\n{\"a\": 1}\n", "b", "2", "# head\n{\"a\": 1, b: 2}\n"},
		{"{\n  \"a\": 1,\n  \"b\": 2\n}\n", "a", "3", "{\"a\": 3, \"b\": 2}\n"},
	} {
		actual, err := SetKey(&File{Name: "f", Data: []byte(c.input)}, c.key, c.value)
		if err != nil || string(actual) != c.expected {
			t.Errorf("%q with %s: %s = %q, %v, expected %q", c.input, c.key, c.value, actual, err, c.expected)
		}
	}
}

func TestFindInRepo(t *testing.T) {
	t.Parallel()
	outside := filepath.Join(t.TempDir(), "outside.yml")
	writeFile := func(path string) error { return os.WriteFile(path, []byte("a: 1"), 0o644) }
	if err := writeFile(outside); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		create                      func(stem string) error
		expectedName, expectedError string
	}{
		{create: func(string) error { return nil }},
		{create: func(stem string) error { return writeFile(stem + ".yaml") }, expectedName: ".cordon/policy.yaml"},
		{
			create:        func(stem string) error { return errors.Join(writeFile(stem+".yml"), writeFile(stem+".yaml")) },
			expectedError: "there is also",
		},
		{create: func(stem string) error { return os.Symlink(outside, stem+".yml") }, expectedError: "cannot read"},
		{create: func(stem string) error { return syscall.Mkfifo(stem+".yml", 0o644) }, expectedError: "regular file"},
	} {
		root := t.TempDir()
		dir := filepath.Join(root, RepoDir)
		if err := errors.Join(os.Mkdir(dir, 0o755), c.create(filepath.Join(dir, PolicyFileName))); err != nil {
			t.Fatal(err)
		}
		file, err := FindInRepo(root, PolicyFileName)
		if cmp.Or(file, &File{}).Name != c.expectedName || (err == nil) != (c.expectedError == "") ||
			!strings.Contains(fmt.Sprint(err), c.expectedError) {
			t.Errorf("FindInRepo = %v, %v, expected %q, %q", file, err, c.expectedName, c.expectedError)
		}
	}
}
