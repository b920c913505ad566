//go:build linux

// Package credentials checks that the passwords which package managers store on the host do not enter a sandbox.
package credentials

import (
	"cmp"
	_ "embed"
	"encoding/pem"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const (
	username = "alice"
	password = "fake7kq2zx9lm4pw"
)

// publishFunctions defines a shell function for each package format, which publishes "dep" 1.0.0 under $WWW.
//
//go:embed testdata/publish.sh
var publishFunctions string

// startRegistry serves the directory $WWW to clients that send the password, with git repositories under /git/.
// It sets $URL, and $AUTH_URL and $TLS_AUTH_URL with the password in them, in the environment of env.
func startRegistry(t *testing.T, env *testkit.Env) (stop func()) {
	t.Helper()
	documentRoot := filepath.Join(env.Root, "www")
	files := http.FileServer(http.Dir(documentRoot))
	gitBackend := &cgi.Handler{
		Path: testkit.RequireProgram(t, "git"), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + documentRoot, "GIT_HTTP_EXPORT_ALL=1", "HOME=" + documentRoot},
	}
	handler := http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		_, sentPassword, _ := request.BasicAuth()
		switch {
		case request.Method == http.MethodConnect:
			http.Error(response, "TLS is not supported", http.StatusBadGateway)
		case sentPassword != password && !strings.HasPrefix(request.URL.Path, "/public/"):
			response.Header().Set("WWW-Authenticate", `Basic realm="registry"`)
			http.Error(response, "password required", http.StatusUnauthorized)
		case strings.HasPrefix(request.URL.Path, "/git/"):
			gitBackend.ServeHTTP(response, request)
		default:
			response.Header().Set("Cache-Control", "max-age=3600")
			response.Header().Set("Vary", "Authorization")
			files.ServeHTTP(response, request)
		}
	})
	server, tlsServer := httptest.NewServer(handler), httptest.NewTLSServer(handler)
	stop = func() {
		server.Close()
		tlsServer.Close()
	}
	t.Cleanup(stop)
	addPassword := strings.NewReplacer("://", "://"+username+":"+password+"@").Replace
	env.Variables = append(env.Variables, "WWW="+documentRoot, "URL="+server.URL,
		"AUTH_URL="+addPassword(server.URL), "TLS_AUTH_URL="+addPassword(tlsServer.URL))
	certificate := &pem.Block{Type: "CERTIFICATE", Bytes: tlsServer.Certificate().Raw}
	env.Write(documentRoot+"/ca.pem", string(pem.EncodeToMemory(certificate)))
	env.Write(documentRoot+"/.gitconfig", "[safe]\ndirectory = *\n")
	return stop
}

// requireTool puts program on the PATH of env, on the host and inside a sandbox.
func requireTool(t *testing.T, env *testkit.Env, program string) {
	t.Helper()
	var directory string
	switch program {
	case "pnpm", "yarn":
		directory = filepath.Join(testkit.GetDependencyDir(), "node-tools/node_modules/.bin")
	case "uv":
		directory = filepath.Join(testkit.GetDependencyDir(), "uv/bin")
	case "cargo":
		// The rustup proxy lies in the developer's CARGO_HOME, so the toolchain is used directly.
		testkit.RequireProgram(t, program)
		rustupHome := cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(os.Getenv("HOME"), ".rustup"))
		toolchains, _ := filepath.Glob(rustupHome + "/toolchains/*/bin")
		directory = append(toolchains, filepath.Dir(testkit.RequireProgram(t, program)))[0]
	case "python3":
		directory = "/usr/bin" // not a version manager's shim
	default:
		directory = filepath.Dir(testkit.RequireProgram(t, program))
	}
	testkit.RequireProgram(t, filepath.Join(directory, program))
	env.Variables = append(env.Variables, "PATH="+directory+":"+env.Sh("echo $PATH"))
	if !strings.HasPrefix(directory, "/usr/") {
		env.Write(env.Home+"/.config/cordon/config.yml", "toolchains: ["+filepath.Dir(directory)+"]\n")
	}
}
