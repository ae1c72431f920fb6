package store

import (
	"database/sql"
	"iter"
	"slices"
	"time"

	"sluice/domain"
)

// TileLevel names one level of a roll-up's tile. Its times are in microseconds.
type TileLevel struct {
	Series   string
	Step, At int64
	Part     int
	Level    int
}

var intoRollups = newInsertion("rollups", "", "series text", "step int8", "at int8", "part int4", "level int4", "cells bytea")

// TakeTiles removes levels of tiles, and returns the cells of those that were there.
func (w *TenantLog) TakeTiles(levels iter.Seq[TileLevel]) (map[TileLevel][]byte, error) {
	taken := map[TileLevel][]byte{}
	var cells []byte
	if !w.postgres {
		for l := range levels {
			found, err := w.scan(&cells, "DELETE FROM rollups WHERE tenant_id = ? AND series = ? AND step = ? AND at = ? AND part = ? AND level = ? RETURNING cells",
				int64(w.tenant), l.Series, l.Step, l.At, l.Part, l.Level)
			if err != nil {
				return nil, err
			} else if found {
				taken[l] = cells
			}
		}
		return taken, nil
	}
	var series []string
	var steps, ats, parts, numbers []int64
	for l := range levels {
		series, steps, ats = append(series, l.Series), append(steps, l.Step), append(ats, l.At)
		parts, numbers = append(parts, int64(l.Part)), append(numbers, int64(l.Level))
	}
	// The subquery makes each a look-up by key, whatever the statistics say.
	rows, err := w.query(`DELETE FROM rollups WHERE ctid = ANY (ARRAY(
			SELECT (SELECT ctid FROM rollups WHERE (tenant_id, series, step, at, part, level) = ($1, l.series, l.step, l.at, l.part, l.level))
			FROM unnest($2::text[], $3::int8[], $4::int8[], $5::int4[], $6::int4[]) AS l (series, step, at, part, level)))
		RETURNING series, step, at, part, level, cells`, int64(w.tenant), series, steps, ats, parts, numbers)
	if err != nil {
		return nil, err
	}
	var l TileLevel
	return taken, scanRows(rows, func() error { taken[l] = cells; return nil }, &l.Series, &l.Step, &l.At, &l.Part, &l.Level, &cells)
}

// PutTiles stores levels that were taken.
func (w *TenantLog) PutTiles(levels map[TileLevel][]byte) error {
	in := w.inserter(intoRollups)
	for l, cells := range levels {
		in.add(int64(w.tenant), l.Series, l.Step, l.At, l.Part, l.Level, cells)
	}
	return in.finish()
}

// PruneTiles deletes a series' tiles of one step that start before a time.
func (w *TenantLog) PruneTiles(series string, step time.Duration, before time.Time) error {
	return w.exec("DELETE FROM rollups WHERE tenant_id = $1 AND series = $2 AND step = $3 AND at < $4",
		int64(w.tenant), series, step.Microseconds(), before.UnixMicro())
}

// Tiles passes to fn, oldest first, each level of the tiles that start in a period. Given some
// parts, it leaves out the others but for part 0. The cells are valid during the call.
func (r *LogReader) Tiles(series string, step time.Duration, p domain.Period, parts []int, fn func(at time.Time, cells []byte) error) error {
	var at int64
	var cells sql.RawBytes
	query := r.tx.Table("rollups").Select("at, cells").Order("at").
		Where("tenant_id = ? AND series = ? AND step = ? AND at >= ? AND at < ?", r.tenant, series, step.Microseconds(), p.Start.UnixMicro(), p.End.UnixMicro())
	if parts != nil {
		query = query.Where("part IN ?", append([]int{0}, parts...))
	}
	return eachRow(query, func() error { return fn(time.UnixMicro(at), cells) }, &at, &cells)
}

// LayeredTiles lists the starts of a series' tiles, before a time, that have more than one level in a part.
func (r *LogReader) LayeredTiles(series string, step time.Duration, before time.Time) (starts []int64, err error) {
	err = r.tx.Raw("SELECT at FROM rollups WHERE tenant_id = ? AND series = ? AND step = ? AND at < ? GROUP BY at, part HAVING COUNT(*) > 1 ORDER BY at",
		r.tenant, series, step.Microseconds(), before.UnixMicro()).Scan(&starts).Error
	return slices.Compact(starts), err
}

// TakeTile removes all of a tile, and passes the cells of each level to fn.
func (w *TenantLog) TakeTile(series string, step time.Duration, at int64, fn func(cells []byte) error) error {
	return w.take(fn, "DELETE FROM rollups WHERE tenant_id = $1 AND series = $2 AND step = $3 AND at = $4 RETURNING cells", int64(w.tenant), series, step.Microseconds(), at)
}
