package report

import (
	_ "embed"
	"fmt"
	"html"
	"strings"

	"github.com/cordon/cordon/internal/textutil"
	"github.com/cordon/cordon/sandbox/api"
)

//go:embed html.css
var stylesheet string

// Limits that keep an HTML report small enough for a browser.
const (
	// MaxHTMLDiffBytes is the maximum size of its diff, in bytes.
	MaxHTMLDiffBytes   = 8 << 20
	maxTimelineEntries = 2000
)

// Timeline holds a run's audit events. Consecutive events with the same kind, target and decision share one entry.
type Timeline struct {
	entries      []timelineEntry
	omittedCount int
}

type timelineEntry struct {
	api.Event
	count int
}

// Add appends event.
func (t *Timeline) Add(event api.Event) {
	if n := len(t.entries); n > 0 {
		last := &t.entries[n-1]
		if last.Kind == event.Kind && last.Target == event.Target && last.Decision == event.Decision {
			last.count++
			return
		}
	}
	limit := maxTimelineEntries
	if event.Decision == api.Denied {
		limit *= 2 // so that the events of a long download do not displace denials
	}
	if len(t.entries) >= limit {
		t.omittedCount++
		return
	}
	t.entries = append(t.entries, timelineEntry{event, 1})
}

// RenderHTML renders the report as one HTML page, which runs no script and loads no resource.
func RenderHTML(result *api.Result, diff Excerpt, timeline *Timeline) string {
	d := buildDocument(htmlFormatter{}, result)
	if len(timeline.entries) > 0 {
		d.addBlocks(d.heading("Timeline of decisions"), timeline.renderTable(result))
	}
	if timeline.omittedCount > 0 {
		notice := fmt.Sprintf("There are %d more, which `cordon audit %d` prints.", timeline.omittedCount, result.ID)
		d.addBlocks(d.paragraph(d.inline(notice)))
	}
	d.addDiff(diff)
	return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Cordon: ` + escapeHTML(formatHeadline(result)) + "</title>\n<style>\n" + stylesheet + "</style>\n" +
		`<body class="` + escapeHTML(string(result.State)) + "\">\n" + d.String()
}

func (t *Timeline) renderTable(result *api.Result) string {
	var format htmlFormatter
	var out strings.Builder
	out.WriteString("<table>\n<tr><th>After<th>Decision<th>Kind<th>Target<th>Why\n")
	for _, entry := range t.entries {
		decision := escapeHTML(entry.Decision)
		if entry.count > 1 {
			decision += fmt.Sprintf("&nbsp;×%d", entry.count)
		}
		fmt.Fprintf(&out, "<tr><td>%s<td class=\"%s\">%s<td>%s<td>%s<td>%s\n",
			FormatDuration(entry.Time.Sub(result.Started)), escapeHTML(entry.Decision), decision,
			escapeHTML(entry.Kind), format.code(entry.Target), format.inline(entry.Why+" "+entry.Rule))
	}
	return out.String() + "</table>"
}

// escapeHTML escapes both markup and non-printable characters in s.
func escapeHTML(s string) string { return html.EscapeString(textutil.EscapeLine(s)) }

type htmlFormatter struct{}

func (htmlFormatter) title(s string) string     { return "<h1>" + escapeHTML(s) + "</h1>" }
func (htmlFormatter) heading(s string) string   { return "<h2>" + escapeHTML(s) + "</h2>" }
func (htmlFormatter) code(s string) string      { return "<code>" + escapeHTML(s) + "</code>" }
func (htmlFormatter) paragraph(s string) string { return "<p>" + s + "</p>" }
func (h htmlFormatter) inline(s string) string  { return formatCodeSpans(s, escapeHTML, h.code) }

func (htmlFormatter) bulletList(items []string) string {
	return "<ul>\n<li>" + strings.Join(items, "\n<li>") + "\n</ul>"
}

func (htmlFormatter) codeBlock(language, content string) string {
	if language == "diff" {
		return renderDiffHTML(content)
	}
	return "<pre>" + html.EscapeString(textutil.EscapeBlock(content)) + "</pre>"
}

// renderDiffHTML renders each file of diff as a collapsible section, without its index, --- and +++ lines.
func renderDiffHTML(diff string) string {
	var out strings.Builder
	var closingTags string
	var isInHunk bool
	for line := range strings.Lines(diff) {
		escaped := html.EscapeString(RenderDiffLine(strings.TrimSuffix(line, "\n"), false)) + "\n"
		switch {
		case strings.HasPrefix(line, diffHeaderPrefix):
			out.WriteString(closingTags + "<details open><summary>" + formatDiffTitle(escaped) + "</summary><pre>")
			closingTags = "</pre></details>\n"
			isInHunk = false
		case strings.HasPrefix(line, "@@"):
			out.WriteString(`<span class="hunk">` + escaped + "</span>")
			isInHunk = true
		case isInHunk && line[0] == '+':
			out.WriteString("<ins>" + escaped + "</ins>")
		case isInHunk && line[0] == '-':
			out.WriteString("<del>" + escaped + "</del>")
		case isInHunk || (!strings.HasPrefix(line, "index ") && line[0] != '+' && line[0] != '-'):
			out.WriteString(escaped)
		}
	}
	return out.String() + closingTags
}

// formatDiffTitle returns NAME for the header "diff --git a/NAME b/NAME", and both paths if they differ.
func formatDiffTitle(header string) string {
	paths := strings.TrimSpace(strings.TrimPrefix(header, diffHeaderPrefix))
	if name := strings.TrimPrefix(paths[:len(paths)/2], "a/"); paths == "a/"+name+" b/"+name {
		return name
	}
	return paths
}
