package ledger

import (
	"context"
	"log/slog"
	"maps"
	"math/bits"
	"slices"
	"time"

	"sluice/domain"
	"sluice/internal/ledger/rollup"
	"sluice/internal/store"
)

// clockSlack keeps the finest tiles for longer than readers rely on them, since nodes' clocks differ.
const clockSlack = 10 * time.Minute

// rollUp adds the ended requests among some entries to the roll-ups, and takes out the rows that they replace.
// One request changes a dozen tiles, as do a thousand, so a quiet tenant's are kept loose until there are more.
func (l *Ledger) rollUp(w *store.Batch, logs store.TenantLogs, entries []store.LogEntry, replaced []store.StoredRequest) error {
	sums := tenantSums{}
	count := func(record []byte, sign int64) {
		if r, err := decode(record); err != nil {
			id, _ := identify(record)
			l.log.Error("the totals do not follow a request that cannot be read", "request", string(id), "error", err)
		} else {
			sums.add(r, sign)
		}
	}
	for _, row := range replaced {
		if !row.Open {
			count(row.Record, -1)
		}
	}
	var loose []store.LogEntry
	for _, e := range entries {
		switch w.PauseIfDue(); {
		case e.Request.Outcome == "":
		case logs[e.Request.Tenant].MayKeepLoose():
			loose = append(loose, e)
		default:
			sums.add(e.Request, 1)
		}
	}
	for tenant, log := range logs {
		if !log.MayKeepLoose() {
			if err := log.TakeLoose(func(record []byte) error { count(record, 1); return nil }); err != nil {
				return err
			}
		}
		if changed := sums[tenant]; changed != nil {
			if err := l.addTiles(log, changed.Tiles()); err != nil {
				return err
			}
			delete(sums, tenant)
		}
	}
	return w.KeepLoose(loose)
}

type tenantSums map[domain.TenantID]*rollup.Sums

func (s tenantSums) add(r *domain.Request, sign int64) {
	if s[r.Tenant] == nil {
		s[r.Tenant] = new(rollup.Sums)
	}
	s[r.Tenant].Add(r, sign)
}

// splitLevel holds up to 32 KiB.
const splitLevel = 1

// addTiles adds cells to the stored tiles. A tile is kept in levels, each four times the size of the
// one below. Cells join the level of their own size, and move up when they outgrow it, so a small
// batch never rewrites a large tile. The levels above splitLevel are also cut into parts by user,
// so that a report on one user reads a small share of them.
func (l *Ledger) addTiles(w *store.TenantLog, tiles map[rollup.Tile][]byte) error {
	if len(tiles) == 0 {
		return nil
	}
	t := tiling{log: l.log, settled: map[store.TileLevel][]byte{}, rising: map[store.TileLevel][]byte{}}
	earliest := time.Now().Add(-clockSlack)
	for tile, packed := range tiles {
		if rollup.Kept(tile.Step, time.UnixMicro(tile.At), earliest) {
			t.place(store.TileLevel{Series: string(tile.Series), Step: tile.Step.Microseconds(), At: tile.At, Level: -1}, packed)
		}
	}
	for len(t.rising) > 0 {
		arrived := t.rising
		t.rising = map[store.TileLevel][]byte{}
		stored, err := w.TakeTiles(maps.Keys(arrived))
		if err != nil {
			return err
		}
		for level, packed := range arrived {
			w.PauseIfDue()
			// A part can be reached twice in one batch: what settled there the first time is not stored yet.
			packed = t.merge(level, t.merge(level, packed, t.settled[level]), stored[level])
			delete(t.settled, level)
			t.place(level, packed)
		}
	}
	return w.PutTiles(t.settled)
}

// tiling holds packed cells on their way to their levels.
type tiling struct {
	log             *slog.Logger
	rising, settled map[store.TileLevel][]byte
}

func (t *tiling) place(level store.TileLevel, packed []byte) {
	switch fitting := bits.Len(uint(len(packed)>>12)) / 2; {
	case len(packed) == 0:
	case fitting > splitLevel && level.Part == 0 && rollup.Series(level.Series).Parted():
		parts, err := rollup.Split(packed)
		t.check(level, err)
		for level.Part, packed = range parts {
			level.Level = -1
			t.place(level, packed)
		}
	case fitting > level.Level:
		level.Level = fitting
		t.rising[level] = t.merge(level, packed, t.rising[level])
	default:
		t.settled[level] = packed
	}
}

func (t *tiling) merge(level store.TileLevel, a, b []byte) []byte {
	merged, err := rollup.Merge(a, b)
	t.check(level, err)
	return merged
}

func (t *tiling) check(level store.TileLevel, err error) {
	if err != nil {
		t.log.Error("dropped the unreadable part of a roll-up", "series", level.Series, "at", time.UnixMicro(level.At), "error", err)
	}
}

// flatten merges the levels of the long tiles by user that began before today.
// Most users are in every level, so reports then read far fewer cells.
func (l *Ledger) flatten(ctx context.Context, tenant domain.TenantID) error {
	var tiles []rollup.Tile
	err := l.read(ctx, tenant, func(v *View) error {
		for _, series := range []rollup.Series{rollup.Users, rollup.UsageByUser, rollup.UsesByUser} {
			steps := series.Steps()
			for _, step := range steps[slices.Index(steps, rollup.Day):] {
				starts, err := v.log.LayeredTiles(string(series), step, v.now.Truncate(rollup.Day))
				if err != nil {
					return err
				}
				for _, at := range starts {
					tiles = append(tiles, rollup.Tile{Series: series, Step: step, At: at})
				}
			}
		}
		return nil
	})
	for _, tile := range tiles {
		if err != nil {
			break
		}
		err = l.store.ChangeLog(ctx, tenant, func(w *store.TenantLog) error {
			var packs [][]byte
			if err := w.TakeTile(string(tile.Series), tile.Step, tile.At, func(packed []byte) error {
				packs = append(packs, slices.Clone(packed))
				return nil
			}); err != nil {
				return err
			}
			whole, err := rollup.MergeAll(packs)
			if err != nil {
				return err
			}
			return l.addTiles(w, map[rollup.Tile][]byte{tile: whole})
		})
	}
	return err
}
