package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"
)

// serverSize returns the API server's live heap and stacks in bytes, and its goroutines.
func (c *cluster) serverSize(ctx context.Context) (bytes, goroutines float64, err error) {
	page, err := c.Admin.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	read := func(metric string) float64 {
		match := regexp.MustCompile(`(?m)^` + metric + ` (.+)$`).FindSubmatch(page)
		if match == nil {
			err = errors.Join(err, fmt.Errorf("the server reports no %s", metric))
			return 0
		}
		value, parseErr := strconv.ParseFloat(string(match[1]), 64)
		err = errors.Join(err, parseErr)
		return value
	}
	bytes, goroutines = read("go_gc_heap_live_bytes")+read("go_memstats_stack_inuse_bytes"), read("go_goroutines")
	return bytes, goroutines, err
}

// collect has the API server collect its garbage.
func (c *cluster) collect(ctx context.Context) error {
	return c.Admin.Discovery().RESTClient().Get().AbsPath("/debug/pprof/heap").Param("gc", "1").Do(ctx).Error()
}

// calm keeps a contender from paying for the one before. After a storm of requests
// the server goes on asking for long waits with its 429s, until it is restarted.
func (c *cluster) calm(ctx context.Context) error {
	if !c.stormed {
		return nil
	}
	c.stormed = false
	if err := c.Restart(ctx); err != nil {
		return err
	}
	time.Sleep(time.Second) // its caches are still filling
	return nil
}
