package main

import (
	"bytes"
	"fmt"
)

// chart draws a panel of bars for each headline measure, as SVG.
func (r results) chart(s scenario) []byte {
	const labelWidth, panelWidth, longestBar, rowHeight, top = 300, 170, 100, 22, 64
	panels := []measure{syncTime, bytesHeld, goroutines, listAllTime}
	colours := map[way]string{ours: "#0b6bcb", peer: "#c9792b", clusterWide: "#8c959f"}

	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">`+"\n",
		labelWidth+len(panels)*panelWidth, top+len(s.contenders)*rowHeight)
	fmt.Fprintln(&svg, `<rect width="100%" height="100%" fill="white"/>`)
	text := func(x, y int, weight, content string) {
		fmt.Fprintf(&svg, `<text x="%d" y="%d" font-weight="%s">%s</text>`+"\n", x, y, weight, content)
	}
	text(8, 20, "bold", s.title+". Shorter is better.")
	for row, c := range s.contenders {
		text(8, top+row*rowHeight+4, "normal", c.String())
	}
	for panel, m := range panels {
		x, largest := labelWidth+panel*panelWidth, 0.0
		text(x, top-20, "bold", string(m))
		medians := make([]float64, len(s.contenders))
		for row, c := range s.contenders {
			if values := r.values(c, m); values != nil {
				medians[row] = median(values)
				largest = max(largest, medians[row])
			}
		}
		for row, c := range s.contenders {
			y, length := top+row*rowHeight, max(int(longestBar*medians[row]/largest), 1)
			fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%d" height="14" fill="%s"/>`+"\n", x, y-7, length, colours[c.Way])
			text(x+length+4, y+4, "normal", m.format(medians[row]))
		}
	}
	fmt.Fprintln(&svg, "</svg>")
	return svg.Bytes()
}
