package console

import (
	"slices"
	"sort"
	"sync"
	"time"

	"spillway/internal/pipeline"
	"spillway/internal/wait"
)

const (
	sampleEvery = 2 * time.Second
	mostPoints  = int(time.Hour / sampleEvery)
)

// A point is the pipeline at one moment. Its counts are running totals.
type point struct {
	At      int64 `json:"at"` // milliseconds since the epoch
	Loaded  int64 `json:"loaded"`
	Letters int64 `json:"letters"`
	Lag     int64 `json:"lag"`
}

// A history is the last hour's points, oldest first.
type history struct {
	mu     sync.Mutex
	points []point
}

func (h *history) add(p point) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.points = append(h.points[max(len(h.points)+1-mostPoints, 0):], p)
}

func (h *history) after(at int64) []point {
	h.mu.Lock()
	defer h.mu.Unlock()
	first := sort.Search(len(h.points), func(i int) bool { return h.points[i].At > at })
	return slices.Clone(h.points[first:])
}

// sample reads only the pipeline's memory, so it costs no request.
func (s *Server) sample() {
	for {
		progress, now := s.options.Run.Progress(), time.Now()
		s.stalls.observe(progress.Lanes, now)
		counts := progress.Flowed
		s.history.add(point{now.UnixMilli(), counts.Loaded, counts.DeadLettered + counts.Parked, totalLag(progress.Lanes)})
		if wait.For(s.ctx, sampleEvery) != nil {
			return
		}
	}
}

func lagOf(lane pipeline.LaneState, now time.Time) int64 {
	return max(lane.Stable-max(lane.Position(now), 0), 0)
}

func totalLag(lanes []pipeline.LaneState) (lag int64) {
	for _, lane := range lanes {
		lag += lagOf(lane, time.Now())
	}
	return lag
}
