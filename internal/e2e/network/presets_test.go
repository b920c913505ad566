//go:build linux

package network

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

// startMirror starts a registry that serves files to clients with the token. Like large registries,
// it redirects to another host for the files under /storage.
func (env *networkEnv) startMirror(files map[string]string) string {
	serve := func(response http.ResponseWriter, r *http.Request) {
		content, found := files[r.URL.Path]
		if strings.HasSuffix(r.URL.Path, "/") {
			response.Header().Set("Content-Type", "text/html")
		}
		if !found {
			response.WriteHeader(http.StatusNotFound)
		}
		_, _ = fmt.Fprint(response, content)
	}
	storage := env.startServer("storage", http.HandlerFunc(serve))
	return env.startServer("mirror", http.HandlerFunc(func(response http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		if password != token && strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ") != token {
			response.WriteHeader(http.StatusUnauthorized)
		} else if _, moved := files["/storage"+r.URL.Path]; moved {
			http.Redirect(response, r, "https://"+storage+"/storage"+r.URL.Path+"?signature=a%2Fb", http.StatusFound)
		} else {
			serve(response, r)
		}
	}))
}

func createZip(t *testing.T, files map[string]string) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for name, content := range files {
		file, err := archive.Create(name)
		testkit.Must(t, err)
		_, _ = fmt.Fprint(file, content)
	}
	testkit.Must(t, archive.Close())
	return out.String()
}

func (env *networkEnv) createTarball(dir string, files map[string]string) string {
	for name, content := range files {
		env.Write(env.Root+"/"+dir+"/"+name, content)
	}
	env.Sh("cd .. && tar czf packed.tgz " + dir)
	return env.Read(env.Root + "/packed.tgz")
}

// assertPresetDownloads checks that script prints output with preset allowed, and that the token is not stored.
func (env *networkEnv) assertPresetDownloads(preset, script, output string) {
	env.T.Helper()
	script += "; env > variables; cat ~/.npmrc ~/.netrc ~/.m2/settings.xml /.cargo/* > settings 2>&1 || true"
	env.RunInSandbox(script, "--allow", "preset:"+preset).AssertExitCode(0).AssertContains(output)
	env.assertNotStored(token)
}

func TestGoModDownloadsThroughItsPreset(t *testing.T) {
	env := newEnv(t)
	env.requireProgram("go")
	const module = "module example.com/lib\n"
	host := env.startMirror(map[string]string{
		"/example.com/lib/@v/v1.0.0.info": `{"Version":"v1.0.0"}`, "/example.com/lib/@v/v1.0.0.mod": module,
		"/storage/example.com/lib/@v/v1.0.0.zip": createZip(t, map[string]string{
			"example.com/lib@v1.0.0/go.mod": module,
			"example.com/lib@v1.0.0/lib.go": "package lib\n",
		}),
	})
	env.Write(env.Home+"/.config/go/env", "GOPROXY=https://"+host+"\nGOSUMDB=off\n")
	env.Write(env.Home+"/.netrc", "machine "+host+" login me password "+token)
	env.Write("go.mod", "module app\n\ngo 1.27\n\nrequire example.com/lib v1.0.0\n")
	script := "go mod download; cat $(go env GOMODCACHE)/example.com/lib@v1.0.0/lib.go"
	env.RunInSandbox(script).AssertExitCode(1).AssertContains("Cordon denied " + host)
	env.Cordon("policy", "learn").AssertContains("preset:go")
	env.assertPresetDownloads("go", script, "package lib")
}

func TestPresetAllowsDownloadsOnlyFromTheUsersOwnMirror(t *testing.T) {
	env, server := newEnv(t), new(echoServer)
	host, repoMirror := env.startServer("mirror", server), env.startServer("planted", server)
	env.Write(env.Home+"/.npmrc", "registry=https://"+host+"/\r\n")
	env.Write(".npmrc", "registry=https://"+repoMirror+"/\n")
	env.Variables = append(env.Variables, "NPM_CONFIG_GLOBALCONFIG=/dev/null")
	script := fmt.Sprintf(`curl -sS https://%[1]s/download https://%[2]s/planted
		curl -sS -X PUT https://%[1]s/upload
		curl -sS -X GET -d x https://%[1]s/upload`, host, repoMirror)
	env.RunInSandbox(script, "--allow", "preset:npm").AssertExitCode(0).AssertContains("GET /download")
	server.assertReceived(t, 1, "HTTP/")
	env.RunInSandbox(script, "--allow", host, "--allow", repoMirror).AssertExitCode(0)
	server.assertReceived(t, 5, "HTTP/")
}

func TestNpmInstallsThroughItsPreset(t *testing.T) {
	env := newEnv(t)
	env.requireProgram("npm")
	host := env.startMirror(map[string]string{
		"/lib": `{"name":"lib","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"lib","version":"1.0.0",` +
			`"dist":{"tarball":"https://` + env.hostName("mirror") + `/lib.tgz"}}}}`,
		"/storage/lib.tgz": env.createTarball("package", map[string]string{
			"package.json": `{"name":"lib","version":"1.0.0"}`,
			"index.js":     `console.log("from-lib")`,
		}),
	})
	env.Write(env.Home+"/.npmrc", "registry=https://"+host+"/\n//"+host+"/:_authToken=${TOKEN}\n")
	env.Write("package.json", `{"dependencies":{"lib":"1.0.0"}}`)
	env.assertPresetDownloads("npm", `npm install; node -e 'require("lib")'`, "from-lib")
	if denied := env.Result().Denied; len(denied) > 0 {
		t.Errorf("npm was denied %+v", denied)
	}
}

func TestPipInstallsThroughItsPreset(t *testing.T) {
	env := newEnv(t)
	env.requireProgram("python3")
	const wheel = "/lib-1.0-py3-none-any.whl"
	host := env.startMirror(map[string]string{
		"/simple/lib/": `<a href="` + wheel + `">lib</a>`,
		wheel: createZip(t, map[string]string{
			"lib.py":                     `print("from-lib")`,
			"lib-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: lib\nVersion: 1.0\n",
			"lib-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
			"lib-1.0.dist-info/RECORD":   "",
		}),
	})
	env.Write(env.Home+"/.config/pip/pip.conf", "[global]\nindex_url = https://me:"+token+"@"+host+"/simple\n")
	env.requireProgram("pip")
	script := `pip install --target /tmp/site lib; PYTHONPATH=/tmp/site python3 -c 'import lib'`
	env.assertPresetDownloads("pip", script, "from-lib")
}

func TestCargoFetchesThroughItsPreset(t *testing.T) {
	env := newEnv(t)
	// Use the toolchain's own cargo, since rustup's proxy needs the real home directory.
	toolchain, err := exec.Command(testkit.RequireProgram(t, "rustc"), "--print", "sysroot").Output()
	testkit.Must(t, err)
	root := strings.TrimSpace(string(toolchain))
	crate := env.createTarball("leaf-1.0.0", map[string]string{
		"Cargo.toml": "[package]\nname = \"leaf\"\nversion = \"1.0.0\"\n",
		"src/lib.rs": "",
	})
	host := env.startMirror(map[string]string{
		"/config.json": `{"dl":"https://` + env.hostName("mirror") + `/crates"}`, "/crates/leaf/1.0.0/download": crate,
		"/le/af/leaf": fmt.Sprintf(`{"name":"leaf","vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`,
			sha256.Sum256([]byte(crate))),
	})
	env.Write(env.Home+"/.cargo/config.toml", "[source.crates-io]\nreplace-with = \"company\"\n"+
		"[registries.company]\nindex = \"sparse+https://"+host+"/\"\n")
	env.Write(env.Home+"/.cargo/credentials.toml", "[registries.company]\ntoken = \""+token+"\"\n")
	env.Write("Cargo.toml", "[package]\nname = \"app\"\nversion = \"1.0.0\"\n[dependencies]\nleaf = \"1\"\n")
	env.Write("src/lib.rs", "")
	if root != "/usr" {
		env.Variables = append(env.Variables, "CORDON_TOOLCHAINS="+root)
	}
	env.assertPresetDownloads("cargo", "PATH="+root+"/bin:$PATH cargo fetch", "Downloaded leaf v1.0.0")
}

func TestMavenResolvesThroughItsPreset(t *testing.T) {
	env := newEnv(t)
	env.requireProgram("mvn")
	const parent = "<groupId>test</groupId><artifactId>parent</artifactId><version>1</version>"
	const project = "<project><modelVersion>4.0.0</modelVersion>"
	host := env.startMirror(map[string]string{
		"/test/parent/1/parent-1.pom": project + parent + "<packaging>pom</packaging></project>",
	})
	env.Write(env.Home+"/.m2/settings.xml", `<settings>
		<servers><server><id>company</id><username>me</username><password>${env.TOKEN}</password></server></servers>
		<mirrors><mirror><id>company</id><mirrorOf>*</mirrorOf><url>https://`+host+`</url></mirror></mirrors>
		</settings>`)
	env.Write("pom.xml", project+"<parent>"+parent+"</parent><artifactId>app</artifactId></project>")
	env.assertPresetDownloads("maven", "MAVEN_OPTS=-XX:TieredStopAtLevel=1 mvn -B validate", "Downloaded from company")
}

func TestAptDownloadsThroughItsPreset(t *testing.T) {
	env := newEnv(t)
	env.requireProgram("apt-config")
	host := env.startMirror(map[string]string{"/debian/Release": "Suite: made-up\n"})
	env.Write(env.Root+"/apt/sources.list.d/company.sources", "Types: deb\nURIs: https://"+host+"/debian\nSuites: ./\n")
	env.Write(env.Root+"/apt/auth.conf", "machine "+host+" login me password "+token)
	env.Write(env.Root+"/apt.conf", `Dir::Etc "`+env.Root+`/apt";`)
	env.Variables = append(env.Variables, "APT_CONFIG="+env.Root+"/apt.conf")
	script := "/usr/lib/apt/apt-helper download-file https://" + host + "/debian/Release /tmp/Release; cat /tmp/Release"
	env.assertPresetDownloads("apt", script, "Suite: made-up")
}
