//go:build linux

package bench

import (
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

func BenchmarkDocker(b *testing.B) {
	env := withDocker(b, newSmallRepo(b, testkit.OrdinaryUID))
	bare := newCommandTrial(env, "docker", "run", "--rm", "--network", "none", testkit.BusyboxImage, "true")
	compareTrials(b, "a run on Docker; `docker run`", 1.3, 11, newCordonTrial(env, "run", "--engine=docker", "--image",
		testkit.BusyboxImage, "--", "true"), bare)
	compareTrials(b, "the same with the host image", 1.3, 11, newCordonTrial(env, "run", "--engine=docker", "--", "true"),
		bare)
	compareTrials(b, "a cached image on the native engine; `docker run`", 0.1, 21,
		newCordonTrial(env, "run", "--image", testkit.BusyboxImage, "--", "true"), bare)
	env.Variables = append(env.Variables, "CORDON_SETUP=sleep 2")
	compareTrials(b, "a run whose `setup` is cached; that command alone", 0.1, 3, newCordonTrial(env, "run", "--", "true"),
		newShellTrial(env, "sleep 2"))

	env = withDocker(b, newMediumRepo(b))
	env.Variables = append(env.Variables, "CORDON_ENGINE=docker", "CORDON_IMAGE="+testkit.BusyboxImage)
	compareTrials(b, "edit and diff on mid, through a volume; the usual recipe", 1.0/3, 5, newShellTrial(env,
		editAndDiff).withSetup(env, hostEdit+"; sync"), newShellTrial(env, baselineScript).withSetup(env, clearTrees))
}

func BenchmarkKube(b *testing.B) {
	cluster, err := testkit.StartCluster()
	testkit.Must(b, err)
	defer cluster.Stop()
	env := newSmallRepo(b, 0)
	cluster.Configure(env)
	env.Variables = append(env.Variables, "CORDON_ENGINE=kube")
	const pod = `$KUBECTL run bare --image $CORDON_IMAGE --restart Never -- true
		$KUBECTL wait pod/bare --for 'jsonpath={.status.phase}=Succeeded'`
	const settle = `$KUBECTL delete pods --all`
	compareTrials(b, "a run on Kubernetes; a bare pod", 1.5, 5, newCordonTrial(env, "run", "--", "true").withSetup(env,
		settle), newShellTrial(env, pod).withSetup(env, settle))
	env.Sh(`(echo tasks:; seq 20 | sed 's/.*/  - {name: t&, command: "echo & > made&", ` +
		`produces: [made&]}/') > ../tasks.yml`)
	completedCount := parseNumber(b,
		env.Sh(`cordon batch ../tasks.yml --jobs 20 --json | jq 'map(select(.state == "done" and .changes == 1)) | length'`))
	recordMeasurement(b, measurement{"pods started at once; those collected completely", 20, completedCount, "", 1})
}
