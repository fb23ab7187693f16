package outages

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	panelWidth, panelHeight = 240.0, 84.0
	chartLeft, chartTop     = 76.0, 58.0
	panelGap                = 22.0
	chartPeak               = 250.0 // calls a second
)

func TestChart(t *testing.T) {
	if *chartFile == "" {
		t.Skip("set -chart to draw it")
	}
	guards := []guard{standard, peers[len(peers)-1], adaptive}
	titles := []string{"Standard (Hystrix's rule)", "best peer set-up", "Adaptive"}
	names := []string{"outage", "brownout", "overload", "cold"}
	layers := []struct{ name, color string }{{"good", "#2f9e8f"}, {"failed", "#d9432f"}, {"refused", "#d5d9de"}}

	var svg strings.Builder
	text := func(x, y float64, attributes, s string) {
		fmt.Fprintf(&svg, `<text x="%g" y="%g" %s>%s</text>`+"\n", x, y, attributes, s)
	}
	width, bottom := chartLeft+3*(panelWidth+panelGap), chartTop+4*(panelHeight+panelGap)
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %g %g" font-family="sans-serif" font-size="12" fill="#333">`+
		`<rect width="100%%" height="100%%" fill="#fff"/>`+"\n", width, bottom+6)
	text(chartLeft, 20, "", fmt.Sprintf("Calls a second, from 0 to %g", chartPeak))
	for i, layer := range layers {
		x := width - 250 + 76*float64(i)
		fmt.Fprintf(&svg, `<rect x="%g" y="10" width="12" height="12" fill="%s"/>`, x, layer.color)
		text(x+17, 20, "", layer.name)
	}

	for column, g := range guards {
		x := chartLeft + float64(column)*(panelWidth+panelGap)
		text(x, chartTop-10, `font-weight="bold"`, titles[column])
		for second := 0.0; second < runTime; second += 30 {
			text(x+second*panelWidth/runTime, bottom-6, `fill="#777"`, fmt.Sprintf("%g s", second))
		}
		for line, name := range names {
			y := chartTop + float64(line)*(panelHeight+panelGap) + panelHeight
			if column == 0 {
				text(chartLeft-10, y-panelHeight/2+10, `text-anchor="end"`, name)
			}
			s := simulate(t, named(reference.smooth(), name), g, 1, 0)
			for top := len(layers) - 1; top >= 0; top-- { // stacked, so the tallest goes behind
				fmt.Fprintf(&svg, `<path fill="%s" d="M%g %g`, layers[top].color, x, y)
				for _, c := range s.seconds[:int(runTime)] {
					calls := [...]float64{c.good, c.good + c.failed, c.good + c.failed + c.refused}[top]
					fmt.Fprintf(&svg, "V%.0fh%g", y-panelHeight*min(calls/chartPeak, 1), panelWidth/runTime)
				}
				fmt.Fprintf(&svg, `V%gz"/>`+"\n", y)
			}
			text(x+panelWidth, y-panelHeight+4, `text-anchor="end" fill="#777"`, fmt.Sprintf("regret %.0f", s.regret()))
		}
	}
	require.NoError(t, os.WriteFile(*chartFile, []byte(svg.String()+"</svg>\n"), 0o600))
}
