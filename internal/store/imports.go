package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gorm.io/gorm"

	"sluice/domain"
)

// Import is a row of imports.
type Import struct {
	ID        string
	TenantID  domain.TenantID
	Name      string
	Digest    string
	State     domain.ImportState
	KeyName   string
	Account   string
	CreatedAt int64 `gorm:"autoCreateTime:false"`
	EndedAt   int64
	Summary   ImportSummary `gorm:"serializer:json"`
	Tally     Tally         `gorm:"serializer:json"`
}

// ImportSummary is what the upload found.
type ImportSummary struct {
	Feeds    []ImportFeed
	Skipped  int
	BadLines []BadLine     // the first of those skipped
	Cost     *domain.Nanos // as estimated then
	Seconds  *float64
	Warnings []string
}

// ImportFeed is one of an import's feeds, and how many jobs it began with.
type ImportFeed struct {
	Feed
	Jobs int64
}

// BadLine is a line of a file that cannot be a job.
type BadLine struct {
	Line  int    `json:"line" doc:"Counted from 1, blank lines included."`
	Cause string `json:"cause"`
}

// Set is the import's jobs.
func (i *Import) Set() JobSet { return JobSet{i.TenantID, i.ID} }

func (i *Import) feeds() (feeds []Feed) {
	for _, f := range i.Summary.Feeds {
		f.KeyName = i.KeyName
		feeds = append(feeds, f.Feed)
	}
	return feeds
}

// BeginImport stores an import that nobody sees, and whose jobs nobody runs, until it is accepted.
func (s *Store) BeginImport(ctx context.Context, i *Import) error {
	i.ID, i.State, i.CreatedAt = "i"+stamp(), domain.ImportUploading, time.Now().UnixMicro()
	return s.Write(ctx, func(tx *gorm.DB) error { return tx.Create(i).Error })
}

// AddLines stores jobs of an import in the order of their lines, and returns those whose name was taken.
func (s *Store) AddLines(ctx context.Context, jobs []Job) (duplicates []Job, err error) {
	var stored []string
	err = s.WriteBatch(ctx, func(w *Batch) error {
		stored, err = insertJobs(w, jobs)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("store an import's jobs: %w", err)
	}
	slices.Sort(stored)
	for _, job := range jobs {
		if _, found := slices.BinarySearch(stored, job.ID); !found {
			duplicates = append(duplicates, job)
		}
	}
	return duplicates, nil
}

// AcceptImport gives an uploaded import its state and its feeds. If the name is taken, it stays an upload.
func (s *Store) AcceptImport(ctx context.Context, i *Import) error {
	err := s.Write(ctx, func(tx *gorm.DB) error {
		if err := tx.Updates(i).Error; err != nil {
			return err
		}
		return saveFeeds(tx, i.feeds())
	})
	if errors.Is(err, gorm.ErrDuplicatedKey) {
		return nil
	}
	return err
}

// ImportQuery picks a tenant's imports, newest first.
type ImportQuery struct {
	Tenant  domain.TenantID
	Name    string
	KeyName string // empty is any
	After   string // the ID of the last import of the page before
	Limit   int
}

// Imports reads the imports that have been accepted.
func (s *Store) Imports(ctx context.Context, q ImportQuery) (imports []Import, err error) {
	db := s.Read(ctx).Where("tenant_id = ? AND state <> 'uploading'", q.Tenant)
	if q.Name != "" {
		db = db.Where("name = ?", q.Name)
	}
	if q.KeyName != "" {
		db = db.Where("key_name = ?", q.KeyName)
	}
	if q.After != "" {
		db = db.Where("id < ?", q.After)
	}
	if err := db.Order("id DESC").Limit(max(q.Limit, 1)).Find(&imports).Error; err != nil {
		return nil, fmt.Errorf("read imports: %w", err)
	}
	return imports, nil
}

// SetImportState pauses, resumes or cancels an import. One that has ended or been cancelled stays as it is.
func (s *Store) SetImportState(ctx context.Context, i *Import, state domain.ImportState) error {
	return s.Write(ctx, func(tx *gorm.DB) error {
		if err := tx.Exec("UPDATE imports SET state = ? WHERE id = ? AND ended_at = 0 AND state <> 'cancelled'", state, i.ID).Error; err != nil {
			return err
		}
		return tx.Exec("UPDATE job_feeds SET version = ? WHERE tenant_id = ? AND import_id = ?", tick(), i.TenantID, i.ID).Error
	})
}

// RetryImport puts an import's failed jobs back into the queue, under its KeyName.
func (s *Store) RetryImport(ctx context.Context, i *Import) error {
	// Going by ID, a job that fails again meanwhile is not taken a second time.
	for after := ""; ; {
		var ids []string
		err := s.Write(ctx, func(tx *gorm.DB) error {
			err := tx.Raw("SELECT id FROM jobs WHERE tenant_id = ? AND import_id = ? AND state = 'failed' AND id > ? ORDER BY id LIMIT ?",
				i.TenantID, i.ID, after, jobBatch).Scan(&ids).Error
			if err != nil || len(ids) == 0 {
				return err
			}
			if err := tx.Exec("UPDATE imports SET ended_at = 0, key_name = ? WHERE id = ?", i.KeyName, i.ID).Error; err != nil {
				return err
			}
			if err := saveFeeds(tx, i.feeds()); err != nil {
				return err
			}
			return tx.Exec(`UPDATE jobs SET state = 'queued', due_at = created_at, ended_at = 0, status = 0, code = '', message = '',
				sealed_result = NULL WHERE id IN ? AND state = 'failed'`, ids).Error
		})
		if err != nil || len(ids) < jobBatch {
			return err
		}
		after = ids[len(ids)-1]
	}
}

// FailureCause is a reason for which jobs failed.
type FailureCause struct {
	Code    string `json:"code"`
	Status  int    `json:"status"`
	Message string `json:"message" doc:"Of one of the jobs."`
	Jobs    int64  `json:"jobs"`
}

// FailureCauses groups a set's failed jobs, most first.
func (s *Store) FailureCauses(ctx context.Context, set JobSet) (causes []FailureCause, err error) {
	err = s.Read(ctx).Raw(`SELECT code, status, MIN(message) AS message, COUNT(*) AS jobs FROM jobs
		WHERE tenant_id = ? AND import_id = ? AND state = 'failed' GROUP BY code, status ORDER BY COUNT(*) DESC, code, status`,
		set.Tenant, set.Import).Scan(&causes).Error
	return causes, err
}

// DiscardUpload deletes an import and its jobs, unless it has been accepted.
func (s *Store) DiscardUpload(ctx context.Context, id string) error {
	return s.deleteImports(ctx, "id = ? AND state = 'uploading'", id)
}

// PruneImports deletes the imports that ended before one time, and the uploads abandoned since another.
func (s *Store) PruneImports(ctx context.Context, ended, begun time.Time) error {
	return s.deleteImports(ctx, "ended_at > 0 AND ended_at < ? OR state = 'uploading' AND created_at < ?", ended.UnixMicro(), begun.UnixMicro())
}

func (s *Store) deleteImports(ctx context.Context, where string, args ...any) error {
	var ids []string
	if err := s.Read(ctx).Table("imports").Where(where, args...).Pluck("id", &ids).Error; err != nil {
		return fmt.Errorf("look for imports to delete: %w", err)
	}
	for _, id := range ids {
		// As an upload again it is hidden, so that nobody downloads what is left of it.
		var hidden bool
		err := s.Write(ctx, func(tx *gorm.DB) error {
			result := tx.Exec("UPDATE imports SET state = 'uploading' WHERE id = ? AND ("+where+")", append([]any{id}, args...)...)
			hidden = result.RowsAffected > 0
			return result.Error
		})
		if err == nil && !hidden { // it has been accepted or retried since it was read
			continue
		}
		from, to := JobSet{Import: id}.bounds()
		if err == nil {
			err = s.deleteInBatches(ctx, "jobs", "id > ? AND id < ?", from, to)
		}
		if err == nil {
			err = s.deleteInBatches(ctx, "imports", "id = ?", id)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
