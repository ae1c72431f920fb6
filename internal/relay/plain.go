package relay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"sluice/domain"
)

var errUntranslatable = errors.New("it could not be translated")

// relayPlain reads a whole answer, meters it and passes it on.
func (a *attempt) relayPlain(ctx context.Context, resp *http.Response, w Writer) (*failure, error) {
	body, err := ReadAll(resp.Body, resp.ContentLength, maxAnswerBytes)
	if err != nil {
		return a.lost(ctx, err)
	}
	defer recycle(body)
	if cutShort(resp, body) {
		return a.lost(ctx, io.ErrUnexpectedEOF)
	}
	answer := a.call.request(a.target).ReadAnswer(a.target.account, body)
	if answer.Failure != nil {
		return a.refusedInside(resp, answer), nil
	}
	a.charge(answer)
	a.identify(answer)
	if translation := a.target.translation; translation != nil {
		if body, err = translation.Answer(body); err != nil {
			return a.lost(ctx, fmt.Errorf("%w: %w", errUntranslatable, err))
		}
		resp.Header.Set("Content-Type", translation.ContentType())
	}
	a.succeed(resp.StatusCode)
	a.call.setHeader(w.Header(), resp.Header)
	writeWhole(w, resp.StatusCode, body)
	return nil, nil
}

// cutShort catches the one cut that HTTP does not: that of a JSON answer which ends where its connection does.
func cutShort(resp *http.Response, body []byte) bool {
	unframed := resp.Close && resp.ContentLength < 0 && len(resp.TransferEncoding) == 0
	return unframed && (len(body) == 0 || body[0] == '{' && !json.Valid(body))
}

// succeed ends the attempt and its request.
func (a *attempt) succeed(status int) {
	a.settle(domain.Verdict{Cause: domain.CauseOK})
	a.relay.end(&a.call.Log, domain.OutcomeOK, status, "")
}

func writeWhole(w http.ResponseWriter, status int, body []byte) {
	w.Header()["Content-Length"] = []string{strconv.Itoa(len(body))}
	w.WriteHeader(status)
	_, _ = w.Write(body) // a caller who has left changes nothing now
}
