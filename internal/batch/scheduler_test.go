package batch

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// generateGraph returns up to 20 linked tasks. The command of about one in six is `false`.
func generateGraph(t *testing.T, random *rand.Rand) []*Task {
	file := &File{}
	for index := range 1 + random.IntN(20) {
		task := &Task{Name: fmt.Sprintf("t%d", index), Command: Command{fmt.Sprint(random.IntN(6) > 0)}}
		for _, candidate := range file.Tasks {
			if random.IntN(5) == 0 {
				task.addDependency(candidate.Name, policy.Source{})
			}
		}
		file.Tasks = slices.Insert(file.Tasks, random.IntN(index+1), task)
	}
	if err := file.buildGraph("/"); err != nil {
		t.Fatal(err)
	}
	return file.Tasks
}

func TestSchedulerRespectsDependenciesAndJobLimit(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		for seed := range uint64(200) {
			random := rand.New(rand.NewPCG(seed, 0))
			tasks := generateGraph(t, random)
			var endedCount int
			var runningCount atomic.Int64
			options := Options{MaxJobs: 1 + random.IntN(4), OnTaskEnded: func(Outcome) { endedCount++ }}
			execute := func(_ context.Context, task *Task, parentRuns []string) Outcome {
				if int(runningCount.Add(1)) > options.MaxJobs || len(parentRuns) != len(task.parents) {
					t.Errorf("seed %d: %s started above the job limit or before a parent", seed, task.Name)
				}
				defer runningCount.Add(-1)
				time.Sleep(time.Second)
				if task.Command[0] == "false" {
					return Outcome{State: api.StateFailed}
				}
				return Outcome{State: api.StateDone, outputRuns: []string{task.Name}}
			}
			outcomes := newScheduler(tasks, options, execute).runTasks(t.Context())
			if endedCount != len(tasks) {
				t.Errorf("seed %d: %d of %d tasks ended", seed, endedCount, len(tasks))
			}
			for index, task := range tasks {
				hasFailedParent := slices.ContainsFunc(task.parents, func(parent int) bool {
					return outcomes[parent].State != api.StateDone
				})
				if hasFailedParent != (outcomes[index].State == StateSkipped) {
					t.Errorf("seed %d: %s is %s", seed, task.Name, outcomes[index].State)
				}
			}
		}
	})
}

func TestSchedulerAppliesPlanStatusesAndCancellation(t *testing.T) {
	t.Parallel()
	file, err := loadContent(t, `phases: [{tasks: [{id: a, title: x}, {id: b, title: x, status: done, dependencies: [a]},
  {id: c, title: x, dependencies: [b]}, {id: d, title: x, status: blocked, blocked_reason: no key},
  {id: e, title: x, dependencies: [c]}]}]`)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	execute := func(_ context.Context, task *Task, parentRuns []string) Outcome {
		if task.Name == "c" {
			cancel()
			if !slices.Equal(parentRuns, []string{"a"}) {
				t.Errorf("c starts from %q, expected the run of a", parentRuns)
			}
		}
		return Outcome{State: api.StateDone, RunID: 7, NeedsMerge: task.Name == "c", outputRuns: []string{task.Name}}
	}
	summary := newScheduler(file.Tasks, Options{MaxJobs: 1, OnTaskEnded: func(Outcome) {}}, execute).runTasks(ctx)
	expectedRows := [][]string{
		{"a", "done", "7", "0", ""}, {"b", "done", "-", "-", "done before"}, {"c", "done", "7", "0", ""},
		{"d", "blocked", "-", "-", "no key"}, {"e", "skipped", "-", "-", "context canceled"},
	}
	if rows := summary.BuildTable()[1:]; !reflect.DeepEqual(rows, expectedRows) {
		t.Errorf("got rows %q, expected %q", rows, expectedRows)
	}
	const expectedStatus = "3 of 5 tasks done\nd: no key.\nto review: c\nnext: cordon diff c  |  cordon merge c"
	if status := summary.FormatStatus(); status != expectedStatus {
		t.Errorf("got status %q, expected %q", status, expectedStatus)
	}
	if reason := api.Explain(summary.Err()).Reason; reason != api.ReasonInterrupted {
		t.Errorf("got reason %s, expected an interruption", reason)
	}
}
