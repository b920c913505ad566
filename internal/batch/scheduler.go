package batch

import (
	"context"
	"slices"

	"github.com/cordon/cordon/sandbox/api"
)

// executeFunc runs task on top of the changes of parentRuns.
type executeFunc func(ctx context.Context, task *Task, parentRuns []string) Outcome

// scheduler starts tasks in dependency order. Only the goroutine that calls runTasks accesses its fields.
type scheduler struct {
	tasks   []*Task
	options Options
	execute executeFunc

	outcomes Summary
	// unfinishedParentCounts has an element for each task.
	unfinishedParentCounts []int
	// readyQueue holds the indexes of the unstarted tasks whose parents have all ended.
	readyQueue []int
}

func newScheduler(tasks []*Task, options Options, execute executeFunc) *scheduler {
	s := &scheduler{tasks: tasks, options: options, execute: execute, outcomes: make(Summary, len(tasks))}
	for index, task := range tasks {
		s.unfinishedParentCounts = append(s.unfinishedParentCounts, len(task.parents))
		if len(task.parents) == 0 {
			s.readyQueue = append(s.readyQueue, index)
		}
	}
	return s
}

// runTasks returns once every task has an outcome. After ctx is canceled, it starts no further task.
func (s *scheduler) runTasks(ctx context.Context) Summary {
	type completion struct {
		index   int
		outcome Outcome
	}
	completions := make(chan completion)
	runningCount := 0
	for runningCount > 0 || len(s.readyQueue) > 0 {
		if len(s.readyQueue) == 0 || runningCount >= s.options.MaxJobs {
			completed := <-completions
			s.recordOutcome(completed.index, completed.outcome)
			runningCount--
			continue
		}
		index := s.readyQueue[0]
		s.readyQueue = s.readyQueue[1:]
		task := s.tasks[index]
		if outcome, ok := s.getOutcomeWithoutRun(ctx, task); ok {
			s.recordOutcome(index, outcome)
			continue
		}
		parentRuns := s.listParentRuns(task)
		runningCount++
		go func() { completions <- completion{index, s.execute(ctx, task, parentRuns)} }()
	}
	return s.outcomes
}

// getOutcomeWithoutRun returns the outcome of a task that must not start. ok is false if task can start.
func (s *scheduler) getOutcomeWithoutRun(ctx context.Context, task *Task) (outcome Outcome, ok bool) {
	if task.isCompleted {
		return Outcome{State: api.StateDone, AlreadyDone: true, outputRuns: s.listParentRuns(task)}, true
	}
	for _, parent := range task.parents {
		if s.outcomes[parent].State != api.StateDone {
			return Outcome{State: StateSkipped, Cause: "it needs " + s.outcomes[parent].Task}, true
		}
	}
	if task.blockedReason != "" {
		return newErrorOutcome(api.StateBlocked, api.NewError(api.ReasonBlocked, task.blockedReason, "")), true
	}
	if ctx.Err() != nil {
		return newErrorOutcome(StateSkipped, context.Cause(ctx)), true
	}
	return Outcome{}, false
}

// listParentRuns returns the output runs of the successful parents of task, sorted and without duplicates.
func (s *scheduler) listParentRuns(task *Task) []string {
	var runs []string
	for _, parent := range task.parents {
		if s.outcomes[parent].State == api.StateDone {
			runs = append(runs, s.outcomes[parent].outputRuns...)
		}
	}
	slices.Sort(runs)
	return slices.Compact(runs)
}

// recordOutcome stores and reports the outcome of the task at index, and queues the children that become ready.
func (s *scheduler) recordOutcome(index int, outcome Outcome) {
	task := s.tasks[index]
	outcome.Task = task.Name
	s.outcomes[index] = outcome
	s.options.OnTaskEnded(outcome)
	if outcome.NeedsMerge {
		for _, parent := range task.parents {
			s.outcomes[parent].NeedsMerge = false
		}
	}
	for _, child := range task.children {
		s.unfinishedParentCounts[child]--
		if s.unfinishedParentCounts[child] == 0 {
			s.readyQueue = append(s.readyQueue, child)
		}
	}
}
