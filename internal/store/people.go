package store

import (
	"context"
	"errors"
	"fmt"

	"gorm.io/gorm"

	"sluice/domain"
)

// Person is someone who signs in to the dashboard.
type Person struct {
	ID           domain.PersonID `gorm:"autoIncrement:false"`
	Email        string
	Verified     bool   // they have shown that the address is theirs
	PasswordHash string // empty for someone who uses single sign-on only
	Subject      string // their name at the identity provider, or empty
}

// errAddressTaken means that someone already signs in with the address.
var errAddressTaken = &domain.Error{Code: domain.CodeConflict, Field: "email", Message: "Someone already signs in with this address."}

// HasPeople reports whether anyone can sign in yet.
func (s *Store) HasPeople(ctx context.Context) (bool, error) {
	p, err := takeOne[Person](s.Read(ctx))
	return p != nil, err
}

// Person returns the person, or nil.
func (s *Store) Person(ctx context.Context, id domain.PersonID) (*Person, error) {
	return takeOne[Person](s.Read(ctx).Where("id = ?", id))
}

// PersonByEmail returns who signs in with the address, or nil.
func (s *Store) PersonByEmail(ctx context.Context, email string) (*Person, error) {
	return takeOne[Person](s.Read(ctx).Where("email = ?", email))
}

// PersonBySubject returns whom the identity provider knows by this name, or nil.
func (s *Store) PersonBySubject(ctx context.Context, subject string) (*Person, error) {
	return takeOne[Person](s.Read(ctx).Where("subject = ?", subject))
}

// AddPerson stores a new person. If they came by a link, it is used up in the same transaction.
func (s *Store) AddPerson(ctx context.Context, p *Person, via *Link) error {
	err := s.Write(ctx, func(tx *gorm.DB) error {
		if err := useLink(tx, via); err != nil {
			return err
		}
		if err := tx.Where("kind = ?", LinkSetup).Delete(&Link{}).Error; err != nil {
			return err
		}
		return tx.Create(p).Error
	})
	if errors.Is(err, gorm.ErrDuplicatedKey) {
		return errAddressTaken
	}
	return err
}

// SecurePerson saves changed means of signing in, and ends every session and reset link from before.
// If the change came by a link, it is used up in the same transaction.
func (s *Store) SecurePerson(ctx context.Context, p *Person, via *Link) error {
	return s.Write(ctx, func(tx *gorm.DB) error {
		if err := useLink(tx, via); err != nil {
			return err
		}
		if err := tx.Save(p).Error; err != nil {
			return err
		}
		if err := tx.Where("email = ? AND kind IN ?", p.Email, []LinkKind{LinkReset, LinkOperator}).Delete(&Link{}).Error; err != nil {
			return err
		}
		return tx.Where("person_id = ?", p.ID).Delete(&Session{}).Error
	})
}

// takeOne returns a row that the query matches, or nil.
func takeOne[Row any](query *gorm.DB) (*Row, error) {
	var row Row
	found := query.Limit(1).Find(&row)
	if found.Error != nil {
		return nil, fmt.Errorf("read %s: %w", found.Statement.Table, found.Error)
	}
	if found.RowsAffected == 0 {
		return nil, nil
	}
	return &row, nil
}
