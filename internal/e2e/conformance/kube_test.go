//go:build linux

package conformance

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
	"github.com/cordon/cordon/internal/testkit/testnet"
	"github.com/cordon/cordon/sandbox/api"
)

var kube = engineSpec{
	name: "kube", listLeakedResources: listSandboxDirs,
	configure: func(t *testing.T, w *testkit.Env) { testkit.GetSharedCluster(t).Configure(w) },
	listMissingFeatures: func(*testkit.Env) map[feature]string {
		lacking := listFeaturesMissingFromBusybox()
		lacking[processLimit] = "Kubernetes has none for a pod"
		return lacking
	},
}

func init() { registerEngine(kube) }

func newClusterEnv(t *testing.T) *engineEnv {
	t.Parallel()
	return kube.newEnv(t, testkit.New(t), nil)
}

// createNamespace creates and selects a Kubernetes namespace, from the manifest in the docs.
func (env *engineEnv) createNamespace() {
	name := strings.ToLower(env.Root[strings.LastIndexByte(env.Root, '/')+1:])
	manifest, err := os.ReadFile("../../../docs/examples/rbac.yml")
	testkit.Must(env.T, err)
	env.Write("../rbac.yml", strings.NewReplacer("name: cordon\n", "name: "+name+"\n", "namespace: cordon",
		"namespace: "+name).Replace(string(manifest)))
	env.Sh(`$KUBECTL apply -f ../rbac.yml; until $KUBECTL -n ` + name + ` get serviceaccount default; do sleep 0.1; done`)
	env.Variables = append(env.Variables, "CORDON_KUBE_NAMESPACE="+name, "NS="+name)
}

func TestPromise2PodIsOffTheClustersNetwork(t *testing.T) {
	env := newClusterEnv(t)
	env.createNamespace()
	listener, err := net.Listen("tcp", "10.77.0.1:0") // the test node's own address
	testkit.Must(t, err)
	testnet.New(t).ServeOn(listener, testnet.NewTextHandler("from-the-node"))
	probeScript := fmt.Sprintf("wget -qO- http://%s/ || true; ls /var/run/secrets/kubernetes.io || true", listener.Addr())
	plain := env.Sh(`$KUBECTL -n $NS run plain --image localhost/busybox:test --restart Never -- sh -c '` +
		strings.Split(probeScript, ";")[0] + `' >/dev/null
		$KUBECTL -n $NS wait pod/plain --for 'jsonpath={.status.phase}=Succeeded' --timeout 2m >/dev/null
		$KUBECTL -n $NS logs plain`)
	if plain != "from-the-node" {
		t.Fatalf("a plain pod got %q", plain)
	}
	env.RunInSandbox(probeScript).AssertExitCode(0).AssertNotContains("from-the-node", "serviceaccount")
}

func TestKubeNeedsOnlyTheDocumentedRole(t *testing.T) {
	env := newClusterEnv(t)
	env.createNamespace()
	env.Sh(`cp $KUBECONFIG ../limited; token=$($KUBECTL -n $NS create token cordon-client); export KUBECONFIG=../limited
		$KUBECTL config set-credentials client --token $token; $KUBECTL config set-context --current --user client`)
	env.Variables = append(env.Variables, "KUBECONFIG="+env.Root+"/limited")
	env.Cordon("doctor").AssertContains("The kube engine works")
	env.RunInSandbox("echo new > new").AssertExitCode(0).AssertContains("1 file changed")
	env.Variables = append(env.Variables, "CORDON_KUBE_NAMESPACE=default")
	env.RunInSandbox("true").AssertExitCode(4).AssertContains("forbidden", "rbac.yml")
	env.Cordon("doctor").AssertContains("you may not create jobs")
}

func TestKubeGivesTheClustersReason(t *testing.T) {
	t.Run("image", func(t *testing.T) {
		env := newClusterEnv(t)
		env.RunInSandbox("true", "--image", strings.Replace(testkit.GetSharedCluster(t).Image, "busybox", "absent", 1)).
			AssertExitCode(4).AssertContains("absent")
	})
	t.Run("node", func(t *testing.T) {
		env := newClusterEnv(t)
		env.Write(env.Home+"/.config/cordon/config.yml", "kube: {node_selector: {pool: absent}}")
		env.RunInSandbox("true").AssertExitCode(4).AssertContains("Unschedulable", "didn't match")
		env.assertOutcome(4, api.ReasonSandboxFailed)
	})
	t.Run("pod security", func(t *testing.T) {
		env := newClusterEnv(t)
		env.createNamespace()
		env.Sh("$KUBECTL label namespace $NS --overwrite pod-security.kubernetes.io/enforce=baseline")
		env.RunInSandbox("true").AssertExitCode(4).AssertContains("NET_ADMIN", "privileged")
	})
}

func TestPodIsDeletedAfterItsGracePeriod(t *testing.T) {
	env := newClusterEnv(t)
	env.createNamespace()
	env.Variables = append(env.Variables, "CORDON_KUBE_GRACE=10s")
	run := env.startRun("echo ready; sleep 6000")
	run.sendSignal(syscall.SIGKILL)
	run.waitForExitCode(-1)
	testkit.WaitUntil(t, "the job to be deleted", func() bool {
		return env.Sh("$KUBECTL -n $NS get jobs,pods -o name") == ""
	})
	if state := env.Result().State; state != api.StateInterrupted {
		t.Errorf("the run is %s", state)
	}
}

func TestLostPodIsExit4(t *testing.T) {
	for _, kind := range []string{"jobs", "pods"} {
		t.Run(kind, func(t *testing.T) {
			env := newClusterEnv(t)
			env.createNamespace()
			run := env.startRun("echo ready; sleep 6000")
			env.Sh("$KUBECTL -n $NS delete " + kind + " --all")
			run.waitForExitCode(4)
			run.waitForOutput("deleted")
		})
	}
}

func TestPromise4APodIsRecoveredFromAnotherDirectory(t *testing.T) {
	env := newClusterEnv(t)
	env.Sh("cp $KUBECONFIG ../kubeconfig; mkdir below")
	env.Variables = append(env.Variables, "KUBECONFIG=../kubeconfig")
	run := env.startRun("touch made; echo ready; sleep 6000")
	run.sendSignal(syscall.SIGKILL)
	run.waitForExitCode(-1)
	env.Dir += "/below"
	env.Cordon("diff", "--stat").AssertExitCode(0).AssertContains("made")
}

func TestPromise6APodThatAWebhookChangedIsRefused(t *testing.T) {
	for added, patch := range map[string]string{
		"variables": `{"op": "add", "path": "/spec/containers/0/env", "value": [{"name": "KEY", ` +
			`"value": "made-up"}]}`,
		"a volume": `{"op": "add", "path": "/spec/containers/0/volumeMounts/-", "value": {"name": "shm", ` +
			`"mountPath": "/extra"}}`,
		"another container": `{"op": "add", "path": "/spec/initContainers", "value": [{"name": "side", ` +
			`"image": "localhost/busybox:test", "restartPolicy": "Always", "command": ["sleep", "600"]}]}`,
	} {
		t.Run(added, func(t *testing.T) {
			env := newClusterEnv(t)
			env.createNamespace()
			env.RunInSandbox("echo began").AssertExitCode(0).AssertContains("began")
			env.mutatePods(patch)
			env.RunInSandbox("echo began").AssertExitCode(4).AssertContains("it was given " + added).AssertNotContains("began")
		})
	}
}

// mutatePods starts an admission webhook that applies a JSON patch to each new pod in env's namespace.
func (env *engineEnv) mutatePods(patch string) {
	var called atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		var review struct{ Request struct{ UID string } }
		_ = json.NewDecoder(request.Body).Decode(&review)
		called.Store(true)
		response.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(response, `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": {"uid": %q, `+
			`"allowed": true, "patchType": "JSONPatch", "patch": %q}}`,
			review.Request.UID, base64.StdEncoding.EncodeToString([]byte("["+patch+"]")))
	}))
	env.T.Cleanup(server.Close)
	name, ca := env.Sh("echo $NS"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	env.Write("../webhook.yml", fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %s}
webhooks:
  - name: add.example.test
    clientConfig: {url: %q, caBundle: %q}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
    admissionReviewVersions: [v1]
    sideEffects: None
`, name, server.URL, base64.StdEncoding.EncodeToString(ca)))
	env.Sh("$KUBECTL apply -f ../webhook.yml")
	testkit.WaitUntil(env.T, "the webhook to take effect", func() bool {
		env.Sh("$KUBECTL -n $NS run probe --image absent --dry-run=server || true")
		return called.Load()
	})
}
