//go:build linux

package lifecycle

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testkit"
)

func TestPromise4AWorkloadThatFillsTheDiskStillMerges(t *testing.T) {
	t.Parallel()
	testkit.RequireRoot(t)
	fileSystems := map[string]string{
		"ext4":  "truncate -s 24M ../image; mkfs.ext4 -qm 0 ../image; mount -o loop ../image ../disk",
		"tmpfs": "mount -t tmpfs -o size=24M tmpfs ../disk",
	}
	targets := map[string]string{
		"an ignored directory":          "build/deep/output",
		"a newly ignored directory":     "cache/output",
		"the temporary directory":       "/tmp/output",
		"a cache in the home directory": "~/.cache/output",
	}
	for fileSystem, mount := range fileSystems {
		for name, target := range targets {
			t.Run(fileSystem+"/"+name, func(t *testing.T) {
				t.Parallel()
				env := testkit.NewFor(t, testkit.OrdinaryUID)
				env.Sh("echo build/ > .gitignore; git add .; git commit -qm ignore; mkdir ../disk")
				// The random file is larger than the reserve, so only deleting the output makes room for it.
				env.Write("../work.sh", `echo edited >> README.md; head -c 3M /dev/urandom > large
					mkdir -p build cache ~/.cache build/deep; echo '*' > cache/.gitignore
					echo tracked > build/tracked; git add -f build/tracked; git commit -qm tracked; ln large build/link
					cat /dev/zero > `+target+` || chmod a-w build/deep`)
				env.Write("../host.sh", mount+`; chown 4242 ../disk; export CORDON_HOME=$PWD/../disk/state
					exec setpriv --reuid 4242 --regid 4242 --clear-groups sh -ec '
						cordon run -- sh -ec "$(cat ../work.sh)"; cordon merge'`)
				cmd := env.Command("unshare", "--mount", "--propagation=private", "sh", "-e", "../host.sh")
				cmd.SysProcAttr.Credential = nil
				env.Run(cmd).AssertExitCode(0).AssertContains("No space left")
				if len(env.Read("large")) != 3<<20 || !strings.HasSuffix(env.Read("README.md"), "edited\n") ||
					env.Read("build/tracked") != "tracked\n" {
					t.Error("a change is lost")
				}
			})
		}
	}
}
