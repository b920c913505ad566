package review

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"

	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/sandbox/api"
)

// RenderHTML returns the report of result as one self-contained page.
func (r *Reviewer) RenderHTML(result *api.Result) (string, error) {
	diff, err := report.ReadExcerpt(r.Tree.Store.Path(result.ID, store.PatchFile), report.MaxHTMLDiffBytes)
	if err != nil {
		return "", err
	}
	var timeline report.Timeline
	if err := store.ReadAuditLog(r.Tree.Store.Path(result.ID, store.AuditFile), timeline.Add); err != nil {
		return "", err
	}
	return report.RenderHTML(result, diff, &timeline), nil
}

// RenderMarkdown returns the report of result in at most maxBytes.
func (r *Reviewer) RenderMarkdown(result *api.Result, maxBytes int) (string, error) {
	diff, err := report.ReadExcerpt(r.Tree.Store.Path(result.ID, store.PatchFile), min(maxBytes, report.MaxHTMLDiffBytes))
	if err != nil {
		return "", err
	}
	return report.RenderCappedMarkdown(result, diff, maxBytes), nil
}

// WriteAudit writes the audit log of run id to w, as one JSON object per line.
func (r *Reviewer) WriteAudit(id int, w io.Writer) error {
	buffered := bufio.NewWriter(w)
	encoder := json.NewEncoder(buffered)
	err := store.ReadAuditLog(r.Tree.Store.Path(id, store.AuditFile), func(event api.Event) {
		_ = encoder.Encode(event) // Flush returns the error of a failed write
	})
	return errors.Join(err, buffered.Flush())
}
