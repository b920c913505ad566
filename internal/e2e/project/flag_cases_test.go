//go:build linux

package project

import "runtime"

// requestEffects are the effects of the flags that become fields of the request that a run stores and executes.
var requestEffects = map[string]flagEffect{
	"engine":          {value: "docker", expected: "no Docker daemon"},
	"image":           {value: "./absent.tar", expected: "absent.tar"},
	"timeout":         {value: "77", expected: `"timeout":77000000000`},
	"allow":           {value: "allowed.test", expected: `"allow":["allowed.test"]`},
	"secret":          {value: "TOKEN@api.test", expected: `"secrets":["TOKEN@api.test"]`},
	"env":             {value: "NAME=value", expected: `"env":["NAME=value"]`},
	"mount":           {value: "../prompt.md", expected: `prompt.md"]`},
	"host-port":       {value: "5432", expected: `"host_ports":[5432]`},
	"publish":         {value: "0:8080", expected: `"inner":8080`},
	"memory":          {value: "1G", expected: `"memory":1073741824`},
	"cpus":            {value: "1.5", expected: `"cpus":1.5`},
	"pids":            {value: "777", expected: `"pids":777`},
	"disk":            {value: "2G", expected: `"disk":2147483648`},
	"policy":          {value: "../extra.yml", expected: `"policy_file"`},
	"trust":           {expected: `"trust":true`},
	"result-dir":      {value: "../results", expected: `"result_dir"`},
	"dry-run":         {expected: "dry run"},
	"agent":           {value: "other", expected: `"agent":"other"`},
	"model":           {value: "small", expected: `"model":"small"`},
	"max-tokens":      {value: "500", expected: `"max_tokens":500`},
	"verify":          {value: "true", expected: `"checks":[{"command":"true"`},
	"max-retries":     {value: "2", expected: `"max_retries":2`},
	"require-changes": {expected: "nothing was changed"},
	"apply":           {expected: `"apply":true`},
	"name":            {value: "chosen", expected: `"name":"chosen"`},
	"from":            {value: "1", expected: `"from":["1"]`},
	"detach":          {expected: "in the background"},
	"json":            {expected: `"state": `},
}

// policyEffects are the effects of policy flags on the rules that `policy show` and `policy check` report.
var policyEffects = map[string]flagEffect{
	"allow":     {value: "allowed.test", expected: "allowed.test"},
	"secret":    {value: "TOKEN@api.test", expected: "TOKEN"},
	"env":       {value: "NAME", expected: "env.pass"},
	"host-port": {value: "5432", expected: ":5432"},
	"memory":    {value: "1G", expected: "limits.memory"},
	"cpus":      {value: "1.5", expected: "limits.cpus"},
	"pids":      {value: "777", expected: "limits.pids"},
	"disk":      {value: "2G", expected: "limits.disk"},
	"policy":    {value: "../extra.yml", expected: "denied.test"},
}

type effects = map[string]flagEffect

// buildCommandCases returns the case of each command that has flags, by command path.
func buildCommandCases() map[string]commandCase {
	cases := map[string]commandCase{
		"cordon": {script: `cordon run "$@" -- true 2>&1 | grep . || echo silent`, effects: effects{
			"quiet": {expected: "silent"}, "debug": {expected: "snapshot ready"},
		}},
	}
	for _, group := range []map[string]commandCase{buildRunCases(), buildLiveCases(), buildReviewCases(),
		buildSetupCases()} {
		for name, c := range group {
			cases["cordon "+name] = c
		}
	}
	return cases
}

// newJSONCase returns the case of a command whose only flag is --json.
func newJSONCase(setup, script, expected string) commandCase {
	return commandCase{setup: setup, script: script, effects: effects{"json": {expected: expected}}}
}

func buildRunCases() map[string]commandCase {
	const thenPrintRequest = "; cordon wait -q; print_request"
	return map[string]commandCase{
		"run": {
			setup: "create_run; cordon config set agent stub", script: `cordon run "$@" task` + thenPrintRequest,
			shared: requestEffects,
			effects: effects{
				"prompt-file": {value: "../prompt.md", expected: "prompt from a file",
					script: `cordon run "$@"; print_request`},
				"exit-code": {value: "raw", expected: "exit=7", script: `cordon run "$@" -- sh -c 'exit 7'`},
				"tty":       {expected: "/dev/pts/", script: `cordon run "$@" -- tty`},
			},
		},
		"shell": {
			script: `cordon shell "$@"; print_request`, shared: requestEffects,
			effects: effects{"detach": {expected: "in the background", script: `cordon shell "$@"; cordon stop`}},
		},
		"batch": {
			setup: `create_run; cordon config set agent stub; echo 'tasks: [{name: task, prompt: task}]' > ../tasks.yml
				echo 'tasks: [{name: task, command: "true"}]' > ../done.yml`,
			script: `cordon batch ../tasks.yml --again "$@"; print_request`, shared: requestEffects,
			effects: effects{
				"jobs": {value: "0", expected: "at least 1"},
				"again": {expected: "[1/1]",
					script: `cordon batch -q ../done.yml >/dev/null; cordon batch ../done.yml "$@"`},
			},
		},
		"say": {
			setup: "cordon run --agent stub task", script: `cordon say 1 "$@" more` + thenPrintRequest,
			shared: requestEffects,
		},
		"resume": {
			setup: `cordon run --detach --agent stub hang; until cordon logs 1 | grep -q started; do sleep 0.05; done
				cordon stop 1`,
			script: `cordon resume 1 "$@"` + thenPrintRequest, shared: requestEffects,
		},
		"update": {
			setup:  "create_run 'echo run > README.md'; echo user > README.md",
			script: `cordon update 1 "$@"; print_request`, shared: requestEffects,
		},
	}
}

func buildLiveCases() map[string]commandCase {
	const state = `"state": `
	const ask = `mkdir -p ~/.config/cordon; echo 'network: {unlisted: ask}' > ~/.config/cordon/policy.yml`
	const awaitQuestion = `cordon run -q --detach -- curl -s http://unlisted.test >/dev/null
		until cordon status --oneline | grep -q input; do sleep 0.05; done; `
	return map[string]commandCase{
		"approve": newJSONCase(ask, awaitQuestion+`cordon approve "$@"; cordon stop -q`, state),
		"deny":    newJSONCase(ask, awaitQuestion+`cordon deny "$@"; cordon stop -q`, state),
		"attach":  newJSONCase("", `start_run; timeout 1 cordon attach live "$@"; cordon stop -q live`, state),
		"pause":   newJSONCase("start_run", `cordon pause live "$@"; cordon resume -q live`, state),
		"stop":    newJSONCase("", `start_run; cordon stop live "$@"`, state),
		"exec": {setup: "start_run", script: `cordon exec live "$@" -- sh -c 'exit 7'`, effects: effects{
			"exit-code": {value: "raw", expected: "exit=7"},
		}},
		"wait": {setup: "create_run", script: `echo "printed: $(cordon wait 1 "$@")"`, effects: effects{
			"json": {expected: state}, "any": {expected: "printed: 1"},
		}},
		"status": {setup: "create_run",
			script: `cordon status "$@" | tee ../output; echo "lines: $(wc -l < ../output)."`, effects: effects{
				"json": {expected: "{"}, "oneline": {expected: "lines: 1."},
			}},
		"logs": {setup: "create_run 'echo early'", script: `cordon logs 1 "$@"`, effects: effects{
			"json": {expected: `{"line":"early"}`},
			"follow": {expected: "still following",
				script: `start_run; timeout 1 cordon logs live "$@" || echo still following; cordon stop live`},
		}},
	}
}

func buildReviewCases() map[string]commandCase {
	const createKey = `openssl genpkey -algorithm ed25519 -out ../key.pem
		openssl pkey -in ../key.pem -pubout -out ../public.pem; create_run`
	// These commands print nothing but JSON, so --json=false is the only value that could be ignored.
	alwaysJSON := flagEffect{value: "false", expected: "only JSON"}
	return map[string]commandCase{
		"audit": {setup: "create_run", script: `cordon audit "$@"`, effects: effects{"json": alwaysJSON}},
		"import": newJSONCase("create_run; cordon export 1 ../run.cordon", `cordon import ../run.cordon "$@"`,
			`"imported": true`),
		"diff": {setup: "create_run 'echo new > new'", script: `cordon diff 1 "$@" | tee ../output
			grep -q @@ ../output || echo no hunks`, effects: effects{
			"json": {expected: `"path": "new"`}, "stat": {expected: "no hunks"},
		}},
		"discard": {script: `create_run; cordon discard "$(print_latest_id)" "$@"`, effects: effects{
			"yes": {expected: "discarded run"}, "json": {expected: `"review": "discarded"`,
				script: `create_run; cordon discard "$(print_latest_id)" --yes "$@"`},
		}},
		"list": {setup: "create_run; mkdir ../other; cd ../other; create_run 'touch in-other-tree'",
			script: `cordon list "$@"`, effects: effects{
				"json": {expected: `"state": `}, "watch": {expected: "terminal"}, "all": {expected: "in-other-tree"},
			}},
		"show": {setup: "create_run 'seq 5000 > long'", script: `cordon show 1 "$@"`, effects: effects{
			"json": {expected: `"state": `}, "html": {expected: "<html"}, "markdown": {expected: "```"},
			"max-bytes": {value: "4096", expected: "short",
				script: `cordon show 1 --markdown "$@" > ../page && [ "$(wc -c < ../page)" -le 4096 ] && echo short`},
		}},
		"merge": {
			script: `create_run 'git add "$(mktemp -p .)"; git commit -qm inside'
				cordon merge "$(print_latest_id)" "$@" 2>&1 |
				sed 's/file$/file, no commit/'`,
			effects: effects{
				"json": {expected: `"files": `}, "squash": {expected: "no commit"},
				"only":   {value: "absent", expected: "absent"},
				"branch": {value: "side", expected: "branch side"},
				"verify": {value: "false", expected: "nothing was merged"},
				"message": {
					value: "chosen subject", expected: "chosen subject",
					script: `create_run; cordon merge "$(print_latest_id)" --branch "side-$#" "$@"
						git log -1 --format=%s "side-$#"`,
				},
				"allow-flagged": {expected: "exit=0",
					script: `create_run 'mkdir -p .github/workflows; touch .github/workflows/a.yml'
						cordon merge "$(print_latest_id)" "$@"`},
				"trust": {expected: "trust accepted",
					script: `create_run; with_untrusted_policy cordon merge "$(print_latest_id)" --verify true "$@"`},
			},
		},
		"receipt sign": {setup: createKey, script: `cordon receipt sign 1 "$@"`, effects: effects{
			"key": {value: "../key.pem", expected: "signatures"}, "json": alwaysJSON,
		}},
		"receipt verify": {
			setup:  createKey + "; cordon receipt sign 1 --key ../key.pem > ../receipt.json",
			script: `cordon receipt verify ../receipt.json --key ../public.pem "$@"`,
			effects: effects{
				"patch": {value: "README.md", expected: "exit=1"}, "audit": {value: "README.md", expected: "exit=1"},
				"json": alwaysJSON,
				"key": {value: "../public.pem", expected: "exit=0",
					script: `cordon receipt verify ../receipt.json "$@"`},
			},
		},
	}
}

func buildSetupCases() map[string]commandCase {
	const createArchive = `mkdir ../layout; cd ../layout; tar cf layer.tar -T /dev/null
		echo '{"os": "linux", "architecture": "` + runtime.GOARCH + `", "rootfs": {"type": "layers",
			"diff_ids": ["sha256:'"$(sha256sum < layer.tar | cut -c-64)"'"]}}' > config.json
		echo '[{"Config": "config.json", "Layers": ["layer.tar"]}]' > manifest.json; tar cf ../image.tar *`
	cases := map[string]commandCase{
		"version":      newJSONCase("", `cordon version "$@"`, `"go": `),
		"doctor":       newJSONCase("", `cordon doctor "$@"`, `"verdict": `),
		"init":         newJSONCase("", `cordon init "$@"`, "{"),
		"shim":         newJSONCase("", `cordon shim stub ../shims "$@"`, `"path": `),
		"config show":  newJSONCase("", `cordon config show "$@"`, `"source": `),
		"policy learn": newJSONCase("create_run", `cordon policy learn "$@"`, "{"),
		"image list":   newJSONCase("", `cordon image list "$@"`, "["),
		"image pull":   newJSONCase(createArchive, `cordon image pull ../image.tar "$@"`, `"pinned": `),
		"image build":  newJSONCase(createArchive, `cordon image build ../image.tar "$@"`, `"pinned": `),
		"config set": {script: `cordon config set verify true "$@"`,
			effects: effects{"repo": {expected: "in .cordon/config.yml"}}},
		"gc": {script: `create_run true; cordon gc "$@"`, effects: effects{
			"json": {expected: "{"}, "retention": {value: "0", expected: "old runs were removed",
				script: `create_run true; cordon gc "$@"; cordon show || echo old runs were removed`},
		}},
		"policy trust": {script: `cordon policy trust "$@"`, effects: effects{
			"json": {expected: "[]"}, "revoke": {expected: "no longer trusted"},
		}},
		"policy explain": {script: `cordon policy explain allowed.test "$@"`, effects: effects{
			"json": {expected: `"target": `}, "allow": {value: "allowed.test", expected: "allow allowed.test:443"},
			"secret": {value: "TOKEN@allowed.test", expected: "secrets:"},
			"policy": {value: "../extra.yml", expected: "extra.yml:1",
				script: `cordon policy explain denied.test "$@"`},
			"host-port": {value: "5432", expected: "allow localhost:5432",
				script: `cordon policy explain localhost:5432 "$@"`},
			"trust": {expected: "trust accepted",
				script: `with_untrusted_policy cordon policy explain allowed.test "$@"`},
		}, shared: effects{}},
	}
	for _, name := range []string{"env", "memory", "cpus", "pids", "disk"} {
		cases["policy explain"].shared[name] = flagEffect{value: policyEffects[name].value, expected: "exit=3"}
	}
	for _, name := range []string{"policy show", "policy check"} {
		cases[name] = commandCase{script: "cordon " + name + ` --json "$@"`, shared: policyEffects, effects: effects{
			"json":  {expected: `"policy_digest"`, script: "cordon " + name + ` "$@"`},
			"trust": {expected: "trust accepted", script: "with_untrusted_policy cordon " + name + ` "$@"`},
		}}
	}
	for _, shell := range []string{"bash", "fish", "powershell", "zsh"} {
		cases["completion "+shell] = commandCase{script: "cordon completion " + shell + ` "$@"`, effects: effects{
			"no-descriptions": {expected: "__completeNoDesc"},
		}}
	}
	return cases
}
