package store

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

const (
	// maxDenials is how many targets a result names. The rest share one entry.
	maxDenials      = 500
	otherTargets    = "(others)"
	maxTargetLength = 2000
	// maxReasonLength bounds an event's explanation, which a hook supplies.
	maxReasonLength = 16 << 10
)

// AuditLog appends a run's policy decisions to its audit file, and counts the denials.
type AuditLog struct {
	mutex         sync.Mutex
	file          auditFile
	denials       []api.Denial
	denialIndexes map[[2]string]int // kind and target, to an index of denials
}

// OpenAuditLog returns the run's audit log, for appending.
func (r *Run) OpenAuditLog() *AuditLog {
	return &AuditLog{file: auditFile{path: r.Path(AuditFile)}, denialIndexes: map[[2]string]int{}}
}

// Add records a decision. It is safe for concurrent use.
func (l *AuditLog) Add(event api.Event) {
	event.Target = textutil.Truncate(event.Target, maxTargetLength)
	event.Why = textutil.Truncate(event.Why, maxReasonLength)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.countDenial(event)
	logger := zerolog.New(&l.file)
	line := logger.Log().Str("time", time.Now().UTC().Format(time.RFC3339Nano)).
		Str("kind", event.Kind).Str("target", event.Target).Str("decision", event.Decision)
	for _, field := range [][2]string{{"rule", event.Rule}, {"why", event.Why}, {"fix", event.Fix}} {
		if field[1] != "" {
			line = line.Str(field[0], field[1])
		}
	}
	if event.Suppressed {
		line = line.Bool("harmless", true)
	}
	line.Send()
}

func (l *AuditLog) countDenial(event api.Event) {
	if event.Decision != api.Denied || event.Suppressed {
		return
	}
	denial := api.Denial{Kind: event.Kind, Target: event.Target, Rule: event.Rule, Fix: event.Fix}
	if _, known := l.denialIndexes[[2]string{denial.Kind, denial.Target}]; !known && len(l.denials) >= maxDenials {
		denial = api.Denial{Kind: event.Kind, Target: otherTargets, Fix: "`cordon audit` lists them."}
	}
	key := [2]string{denial.Kind, denial.Target}
	index, known := l.denialIndexes[key]
	if !known {
		index = len(l.denials)
		l.denialIndexes[key] = index
		l.denials = append(l.denials, denial)
	}
	l.denials[index].Count++
}

// Denials returns what has been denied so far, in order of first appearance.
func (l *AuditLog) Denials() []api.Denial {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return slices.Clone(l.denials)
}

// Replay counts the events that an earlier process wrote.
func (l *AuditLog) Replay() error {
	l.file.inheritLoss()
	return ReadAuditLog(l.file.path, l.countDenial)
}

// Close returns an error if the audit file lacks any event.
func (l *AuditLog) Close() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.file.Close()
}

// ReadAuditLog visits the events of an audit file. A missing file has none, and a line that a crash cut
// short is skipped.
func ReadAuditLog(path string, visit func(api.Event)) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	// A line has no length limit, since an earlier release or an imported run may have written it.
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		var event api.Event
		if json.Unmarshal(line, &event) == nil {
			visit(event)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
