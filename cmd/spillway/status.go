package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"spillway/internal/app"
	"spillway/internal/checkpoint"
	"spillway/internal/preflight"
	"spillway/internal/record"
	"spillway/internal/terminal"
)

type statusReport struct {
	Pipeline        string                   `json:"pipeline"`
	Group           string                   `json:"group"`
	Members         []string                 `json:"members"`
	Lag             int64                    `json:"lag"`
	Parked          int                      `json:"parked"`
	ParkedElsewhere map[string]int           `json:"parked_elsewhere"`
	Partitions      []partitionStatus        `json:"partitions"`
	Earlier         []preflight.EarlierPlace `json:"earlier,omitempty"`
}

type partitionStatus struct {
	Topic     string           `json:"topic"`
	Partition int32            `json:"partition"`
	Position  *int64           `json:"position"`
	Start     int64            `json:"start"`
	End       int64            `json:"end"`
	Lag       int64            `json:"lag"`
	Host      string           `json:"host,omitzero"`
	Held      bool             `json:"held"`
	Hold      *holdStatus      `json:"hold,omitzero"`
	Accepted  []acceptedGap    `json:"accepted_gaps,omitempty"`
	Gathering *gatheringStatus `json:"gathering,omitzero"`
}

type gatheringStatus struct {
	RefusedRows int64     `json:"refused_rows"`
	LoadedTo    int64     `json:"loaded_to"`
	Until       time.Time `json:"until"`
}

type holdStatus struct {
	Kind   checkpoint.HoldKind `json:"kind"`
	Since  time.Time           `json:"since"`
	Cause  string              `json:"cause"`
	Remedy string              `json:"remedy"`
}

type acceptedGap struct {
	Kind  checkpoint.HoldKind `json:"kind"`
	First int64               `json:"first"`
	Last  int64               `json:"last"`
	At    time.Time           `json:"at"`
}

func (c *cli) statusCommand() *cobra.Command {
	var selection app.Selection
	command := c.jsonFlag(&cobra.Command{
		Use:   "status",
		Short: "Show each partition's position and lag, and why it is held",
		Args:  cobra.NoArgs,
		RunE: c.withSource(func(ctx context.Context, a *app.App, _ []string) error {
			statuses, err := a.Partitions(ctx, selection)
			if err != nil {
				return err
			}
			report := statusReport{Pipeline: a.Config.Name, Group: a.Config.Kafka.Group, ParkedElsewhere: a.ParkedElsewhere(statuses)}
			report.Members, err = a.Members(ctx)
			if err != nil {
				return err
			}
			usage, err := a.ParkingUsage()
			report.Parked, report.Earlier = usage.Letters, a.EarlierPlaces(ctx)
			for _, place := range report.Earlier {
				report.Parked += place.Parked
			}
			if err != nil {
				a.Logger.Warn("cannot read all of the parking lot", "cause", err)
			}
			for _, s := range statuses {
				report.Partitions, report.Lag = append(report.Partitions, statusOf(s)), report.Lag+s.Lag()
			}
			if c.json {
				return printJSON(report)
			}
			report.print()
			return nil
		}),
	})
	selectionFlags(command, &selection)
	return command
}

func statusOf(s app.PartitionStatus) partitionStatus {
	c := s.Checkpoint
	status := partitionStatus{
		Topic: s.Partition.Topic, Partition: s.Partition.Index, Start: s.Extent.Start, End: s.Extent.Stable, Lag: s.Lag(), Host: c.Host, Held: c.Hold != nil,
	}
	if c.Offset != record.NoOffset {
		status.Position = &c.Offset
	}
	if h := c.Hold; h != nil {
		status.Hold = &holdStatus{h.Kind, time.UnixMilli(h.Since).UTC(), h.Cause, h.Remedy}
	}
	if g := c.Gathering; c.Hold == nil && g.OnTime(c.Offset, time.Now()) {
		status.Gathering = &gatheringStatus{g.Rows, g.Through, time.UnixMilli(g.Until).UTC()}
	}
	for _, gap := range c.Accepted {
		status.Accepted = append(status.Accepted, acceptedGap{gap.Kind, gap.From, gap.To - 1, time.UnixMilli(gap.At).UTC()})
	}
	return status
}

func (r statusReport) print() {
	running := "not running"
	if len(r.Members) > 0 {
		running = plural(len(r.Members), "instance") + " running"
	}
	fmt.Printf("Pipeline %s: %s, lag %d.\n\n", terminal.Escape(r.Pipeline), running, r.Lag)
	list := newListing(os.Stdout, "TOPIC", "PARTITION", "POSITION", "END", "LAG", "HOST", "STATE")
	for _, p := range r.Partitions {
		position, state := "none", "ok"
		if p.Position != nil {
			position = fmt.Sprint(*p.Position)
		}
		if g := p.Gathering; g != nil {
			state = fmt.Sprintf("loaded to %d; %s to be looked up at %s", g.LoadedTo, plural(int(g.RefusedRows), "refused row"), g.Until.Format(time.RFC3339))
		}
		if p.Held {
			state = "held: " + string(p.Hold.Kind)
		}
		list.add(p.Topic, p.Partition, position, p.End, p.Lag, p.Host, state)
	}
	list.flush()
	for _, p := range r.Partitions {
		if p.Held {
			fmt.Printf("\n%s/%d is held since %s: %s.\n", p.Topic, p.Partition, p.Hold.Since.Format(time.RFC3339), terminal.Escape(p.Hold.Cause))
			if p.Hold.Remedy != "" {
				fmt.Println("  " + terminal.Escape(p.Hold.Remedy))
			}
		}
		for _, gap := range p.Accepted {
			fmt.Printf("\n%s/%d: a gap (%s) at offsets %d to %d was accepted at %s.\n", p.Topic, p.Partition, gap.Kind, gap.First, gap.Last, gap.At.Format(time.RFC3339))
		}
	}
	if r.Parked > 0 {
		fmt.Printf("\n%s parked on this machine: see `spillway parking list`.\n", plural(r.Parked, "letter"))
	}
	for _, place := range r.Earlier {
		fmt.Println("\n" + terminal.Escape("Note: "+place.Where+". Run `spillway "+place.Command+"`."))
	}
	for _, host := range slices.Sorted(maps.Keys(r.ParkedElsewhere)) {
		fmt.Println("\n" + terminal.Escape(parkedOn(host, r.ParkedElsewhere[host])))
	}
}

func parkedOn(host string, letters int) string {
	if letters == 0 {
		return fmt.Sprintf("%s stopped uncleanly, and may have parked letters: run `spillway parking drain` there.", host)
	}
	return fmt.Sprintf("%s parked on %s: run `spillway parking drain` there.", plural(letters, "letter"), host)
}
