//go:build linux

package bench

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// renderPlot draws each ratio that has a target as a dot on a log scale, and the target as a tick.
func renderPlot(all []measurement) string {
	const left, decade, row, top = 520, 110, 18, 40
	shown := slices.DeleteFunc(slices.Clone(all), func(f measurement) bool { return f.target == 0 })
	x := func(ratio float64) float64 { return left + decade*(2+math.Log10(min(max(ratio, 0.01), 10))) }
	height := top + row*len(shown) + 10
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" `+
		`font-size="12">`+"\n", left+3*decade+30, height)
	svg.WriteString(`<rect width="100%" height="100%" fill="white"/><text x="10" y="20" font-weight="bold">Cordon ÷ ` +
		`the other. A tick is the target, and red is a miss.</text>` + "\n")
	for _, ratio := range []float64{0.01, 0.1, 1, 10} {
		fmt.Fprintf(&svg, `<path d="M%.0f 26V%d" stroke="#ccc"/><text x="%.0[1]f" y="20" text-anchor="middle">%[3]g</text>`+
			"\n", x(ratio), height, ratio)
	}
	for i, f := range shown {
		y, color := top+row*i, "#1a6fb5"
		if f.isTargetMissed() {
			color = "#c62828"
		}
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text><path d="M%.0f %dv12" stroke="black" `+
			`stroke-width="2"/><circle cx="%.0f" cy="%d" r="4" fill="%s"/>`+"\n",
			left-10, y+4, html.EscapeString(strings.ReplaceAll(f.description, "`", "")), x(f.target), y-6, x(f.ratio()), y,
			color)
	}
	return svg.String() + "</svg>\n"
}
