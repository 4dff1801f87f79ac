package snowflake

import "sync/atomic"

// Usage is what a store has asked of Snowflake that costs money.
type Usage struct {
	WarehouseStatements int64 // submitted, whether or not they succeeded
	RowBytes            int64 // of the appends that were acknowledged, before compression
	WireBytes           int64 // the same after it
}

type meter struct{ warehouseStatements, rowBytes, wireBytes atomic.Int64 }

// AddUsage adds the store's usage so far to a total.
func (s *Store) AddUsage(total *Usage) {
	total.WarehouseStatements += s.meter.warehouseStatements.Load()
	total.RowBytes += s.meter.rowBytes.Load()
	total.WireBytes += s.meter.wireBytes.Load()
}
