package link

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/purserhq/purser/proto"
)

// Bounds on a call to a workplace.
const (
	workplaceTimeout = 5 * time.Second
	workplaceAnswer  = 64 << 10
)

// CallWorkplace makes one request of a workplace, with a token and a JSON body if they are given, and decodes
// the answer into result unless that is nil. It uses https, or on loopback http, follows no redirect, and is
// bounded in time and size. The status is 0 if there was no answer; any but 2xx is also an error.
func CallWorkplace(ctx context.Context, method, address, token string, body, result any) (status int, err error) {
	var encoded []byte
	if body != nil {
		if encoded, err = json.Marshal(body); err != nil {
			return 0, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, workplaceTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(encoded))
	if err != nil {
		return 0, err
	} else if _, err := proto.ParseOrigin(req.URL.Scheme + "://" + req.URL.Host); err != nil {
		return 0, err
	}
	if req.Header.Set("Accept", "application/json"); body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	client := http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, MaxResponseHeaderBytes: workplaceAnswer},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	resp, err := client.Do(req)
	if wrapped, ok := errors.AsType[*url.Error](err); ok && wrapped.Timeout() {
		return 0, fmt.Errorf("it did not answer within %s", workplaceTimeout)
	} else if ok {
		return 0, errors.New(proto.Clean(wrapped.Err.Error(), 300))
	} else if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	return resp.StatusCode, readAnswer(resp, result)
}

func readAnswer(resp *http.Response, result any) error {
	data, err := io.ReadAll(io.LimitReader(resp.Body, workplaceAnswer+1))
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	var failure proto.Failure
	switch {
	case resp.StatusCode/100 == 3:
		return fmt.Errorf("it answered %d, and no redirect is followed", resp.StatusCode)
	case resp.StatusCode/100 != 2 && json.Unmarshal(data, &failure) == nil && failure.Error != nil:
		return fmt.Errorf("it answered %d: %s", resp.StatusCode, proto.Clean(failure.Error.Message, 300))
	case resp.StatusCode/100 != 2:
		return fmt.Errorf("it answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	case result == nil:
		return nil
	case err != nil:
		return errors.New("its answer was cut short")
	case len(data) > workplaceAnswer:
		return fmt.Errorf("its answer is over the limit of %d KiB", workplaceAnswer>>10)
	case json.Unmarshal(data, result) != nil:
		return errors.New("its answer is not the JSON that was expected")
	}
	return nil
}
