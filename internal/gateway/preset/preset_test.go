package preset

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// password is made up, and must never reach the sandbox's configuration.
const password = "made-up-password"

// newTestLoader returns a Loader for a new home directory that holds files. In env, "~" stands for that directory.
func newTestLoader(t *testing.T, files map[string]string, env ...string) Loader {
	t.Helper()
	home := t.TempDir()
	for name, content := range files {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	loader := Loader{Environ: []string{"HOME=" + home, "PATH=" + home + "/bin"}, SandboxHome: "/home/user"}
	for _, entry := range env {
		loader.Environ = append(loader.Environ, strings.ReplaceAll(entry, "~", home))
	}
	return loader
}

func TestLoadKeepsCredentialsOutOfTheSandboxConfig(t *testing.T) {
	basic := formatBasicAuth("me", password)
	for _, tc := range []struct {
		name, preset string
		files        map[string]string
		env          []string
		// mirrors holds "URL AUTHORIZATION" for each expected mirror.
		mirrors []string
		// config is a substring of the expected Env and Files.
		config string
	}{{
		name: "GOPROXY list with a password", preset: "go",
		env:     []string{"GOPROXY=https://me:" + password + "@a.test|b.test,direct", "GOSUMDB=off"},
		mirrors: []string{"https://a.test " + basic, "https://b.test "},
		config:  "GOPROXY=https://a.test|https://b.test,direct",
	}, {
		name: "go env file and netrc", preset: "go",
		files: map[string]string{
			"goenv":  "GOPROXY=https://a.test,http://a.test\nGOSUMDB=sum.test+key https://b.test/db\n",
			".netrc": "machine a.test login me password " + password,
		},
		env:     []string{"GOENV=~/goenv"},
		mirrors: []string{"https://a.test " + basic, "http://a.test ", "https://b.test/db "},
		config:  "GOSUMDB=sum.test+key https://b.test/db",
	}, {
		name: "npmrc with a BOM, CRLF and a scope", preset: "npm",
		files: map[string]string{".npmrc": "\ufeffregistry=https://a.test/npm/\r\n@org:registry=https://b.test\r\n" +
			"//a.test/:_authToken=${TOKEN}\r\n"},
		env:     []string{"TOKEN=" + password},
		mirrors: []string{"https://b.test ", "https://a.test/npm/ Bearer " + password},
		config:  "@org:registry=https://b.test\nregistry=https://a.test/npm/\n",
	}, {
		name: "npm variable over npmrc", preset: "npm",
		files:   map[string]string{".npmrc": "registry=https://a.test"},
		env:     []string{"NPM_CONFIG_REGISTRY=https://b.test", "npm_config_//b.test/:_authToken=" + password},
		mirrors: []string{"https://b.test Bearer " + password},
		config:  "registry=https://b.test",
	}, {
		name: "pip index with a password", preset: "pip",
		env: []string{
			"PIP_CONFIG_FILE=/dev/null", "PIP_EXTRA_INDEX_URL=https://me:" + password + "@a.test/simple",
		},
		mirrors: []string{pypiIndexURL + " ", "https://a.test/simple " + basic, pypiDownloadURL + " "},
		config:  "PIP_EXTRA_INDEX_URL=https://a.test/simple",
	}, {
		name: "cargo defaults", preset: "cargo",
		mirrors: []string{cratesIndexURL + " ", cratesDownloadURL + " "},
	}, {
		name: "cargo replacement, and a git index", preset: "cargo",
		files: map[string]string{
			".cargo/config.toml": "[source.crates-io]\nreplace-with = 'corp'\n[registries.corp]\n" +
				"index = 'sparse+https://a.test/index/'\n[registries.git]\nindex = 'https://b.test/index.git'\n",
			".cargo/credentials.toml": "[registries.corp]\ntoken = '" + password + "'\n",
		},
		mirrors: []string{"https://a.test/index/ " + password},
		config:  "replace-with = 'corp'",
	}, {
		name: "maven mirror of everything", preset: "maven",
		files: map[string]string{".m2/settings.xml": `<?xml version="1.0" encoding="ISO-8859-1"?><settings>
			<servers><server><id>corp</id><username>me</username><password>${env.PW}</password></server></servers>
			<mirrors><mirror><id>corp</id><url>https://a.test/m2</url><mirrorOf>*</mirrorOf></mirror></mirrors>
			</settings>`},
		env:     []string{"PW=" + password},
		mirrors: []string{"https://a.test/m2 " + basic},
		config:  "<url>https://a.test/m2</url>",
	}, {
		name: "apt sends credentials over HTTPS only", preset: "apt",
		files: map[string]string{
			"bin/apt-config": "#!/bin/sh\necho \"LIST='$HOME/sources'\"; echo \"AUTH='$HOME/auth'\"\n",
			"sources":        "deb https://a.test/debian stable main\ndeb http://a.test/debian stable main\n",
			"auth":           "machine a.test/debian login me password " + password,
		},
		mirrors: []string{"https://a.test/debian " + basic, "http://a.test/debian "},
	}} {
		t.Run(tc.name, func(t *testing.T) {
			preset, err := newTestLoader(t, tc.files, tc.env...).Load(tc.preset)
			if err != nil {
				t.Fatal(err)
			}
			var mirrors []string
			for _, mirror := range preset.Mirrors {
				mirrors = append(mirrors, mirror.URL.String()+" "+mirror.Authorization)
			}
			if !slices.Equal(mirrors, tc.mirrors) {
				t.Errorf("mirrors = %q, expected %q", mirrors, tc.mirrors)
			}
			config := strings.Join(preset.Env, "\n")
			for _, file := range preset.Files {
				config += string(file.Data)
			}
			if !strings.Contains(config, tc.config) || strings.Contains(config, password) {
				t.Errorf("sandbox configuration = %q, expected %q and no password", config, tc.config)
			}
		})
	}
}

func TestLoadErrorsNameTheCauseWithoutQuotingFiles(t *testing.T) {
	loader := newTestLoader(t, map[string]string{
		".cargo/credentials.toml": "token = " + password,
		".m2/settings.xml":        "<settings><" + password + "></settings>",
	})
	for preset, expected := range map[string]string{
		"cargo": "credentials.toml is not valid",
		"maven": "settings.xml is not valid",
		"go":    "go is not on PATH",
		"yarn":  `there is no preset "yarn"`,
	} {
		_, err := loader.Load(preset)
		if message := fmt.Sprint(err); !strings.Contains(message, expected) || strings.Contains(message, password) {
			t.Errorf("Load(%q) returned %q, expected %q and no password", preset, message, expected)
		}
	}
}

func TestLoadSettingsOmitsURLsThatMayContainTokens(t *testing.T) {
	for goproxy, isKept := range map[string]bool{
		"https://a.test/repository/golang-proxy-group": true,
		"https://a.test/0123456789abcdef/go":           false,
		"https://a.test/go?token=a":                    false,
	} {
		_, env := newTestLoader(t, nil, "GOPROXY="+goproxy).LoadSettings("go")
		if slices.Contains(env, "GOPROXY="+goproxy) != isKept {
			t.Errorf("env for %s = %q, expected it to be kept: %t", goproxy, env, isKept)
		}
	}
}

func TestRunQueryCachesOutputWithoutUserInformation(t *testing.T) {
	for output, expectedRuns := range map[string]int{"https://a.test": 1, "https://me:pw@a.test": 2} {
		loader := newTestLoader(t, map[string]string{"bin/tool": "#!/bin/sh\necho >> \"$HOME/runs\"; echo " + output})
		loader.CacheDir = t.TempDir()
		for range 2 {
			if actual, err := loader.runQuery(toolQuery{program: "tool"}); err != nil || actual != output {
				t.Fatalf("runQuery = %q, %v, expected %q", actual, err, output)
			}
		}
		if runs := len(readConfigFile(loader.joinHome("runs"))); runs != expectedRuns {
			t.Errorf("the tool that prints %s ran %d times, expected %d", output, runs, expectedRuns)
		}
	}
}

func TestParseSettings(t *testing.T) {
	for _, tc := range []struct {
		content  string
		expected map[string]string
	}{
		{"# a=1\n; b=2\n\nKey_A = \"v\"\n", map[string]string{"Key_A": "v"}},
		{"[Global]\nIndex_URL: https://a.test\n", map[string]string{"global.index-url": "https://a.test"}},
		{"[a]\nk = 1\n  https://b.test\n\tw\n  j = 2", map[string]string{"a.k": "1 https://b.test w", "a.j": "2"}},
	} {
		actual := map[string]string{}
		parseSettings(actual, tc.content, "=:")
		if !maps.Equal(actual, tc.expected) {
			t.Errorf("parseSettings(%q) = %q, expected %q", tc.content, actual, tc.expected)
		}
	}
}

func TestFindNetrcAuthorization(t *testing.T) {
	const netrc = `# machine comment.test login a password b
machine a.test login first password "one"
machine https://b.test:8443/private
  password two login second
default login anyone password three`
	for rawURL, expected := range map[string]string{
		"https://a.test/path":              formatBasicAuth("first", "one"),
		"https://b.test:8443/private/path": formatBasicAuth("second", "two"),
		"https://b.test:8443/private2":     "",
		"http://b.test:8443/private":       "",
		"https://a.test.other.test":        "",
		"https://comment.test":             "",
	} {
		if actual := findNetrcAuthorization(netrc, rawURL); actual != expected {
			t.Errorf("authorization for %s = %q, expected %q", rawURL, actual, expected)
		}
	}
}

func TestParseAPTSources(t *testing.T) {
	for sources, expected := range map[string][]string{
		"deb [arch=amd64] https://a.test stable main # https://b.test": {"https://a.test"},
		"# deb https://a.test stable":                                  nil,
		"Types: deb\nuris: https://a.test https://b.test\n":            {"https://a.test", "https://b.test"},
		"URIs: https://a.test\nEnabled: no\n\nURIs: https://b.test\n":  {"https://b.test"},
	} {
		if actual := parseAPTSources(sources); !slices.Equal(actual, expected) {
			t.Errorf("parseAPTSources(%q) = %q, expected %q", sources, actual, expected)
		}
	}
}
