package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A measure is something of which less is better. Times are in seconds, and sizes in bytes.
type measure string

const (
	syncTime         measure = "Sync"
	unfinished       measure = "Gave up" // no column: it makes the two around it lower bounds
	leaseWait        measure = "Longest Lease renewal"
	bytesHeld        measure = "Heap + stacks"
	goroutines       measure = "Goroutines"
	listAllTime      measure = "List all"
	indexTime        measure = "Index lookup"
	getTime          measure = "Get"
	listOneTime      measure = "List one"
	watches          measure = "Watches"
	wakeTime         measure = "Wake"
	eventCPU         measure = "CPU per event"
	addition         measure = "Add"
	removal          measure = "Remove"
	serverReady      measure = "Server ready"
	fresh            measure = "Fresh again"
	dials            measure = "TCP dials"
	deletes          measure = "Delete events"
	serverBytes      measure = "Server heap + stacks per watch"
	serverGoroutines measure = "Server goroutines per watch"
)

var measures = []measure{
	syncTime, leaseWait, bytesHeld, goroutines, watches, wakeTime, listAllTime, indexTime, getTime, listOneTime,
	eventCPU, addition, removal, serverReady, fresh, dials, deletes, serverBytes, serverGoroutines,
}

func (m measure) format(value float64) string {
	units := []string{"ns", "µs", "ms", "s"}
	switch m {
	case goroutines, watches, dials, deletes, serverGoroutines:
		return strconv.FormatFloat(math.Round(value*10)/10, 'f', -1, 64)
	case bytesHeld, serverBytes:
		units = []string{"B", "kB", "MB", "GB"}
	default:
		value *= 1e9
	}
	for ; value >= 999.5 && len(units) > 1; units = units[1:] {
		value /= 1000
	}
	return fmt.Sprintf("%.3g %s", value, units[0])
}

// A sample is what one trial measured.
type sample map[measure]float64

func (s sample) gaveUp() bool { return s[unfinished] > 0 }

func (s sample) String() string {
	var parts []string
	for _, m := range measures {
		if value, measured := s[m]; measured {
			parts = append(parts, string(m)+" "+m.format(value))
		}
	}
	return strings.Join(parts, "; ")
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}
