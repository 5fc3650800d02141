package client

import (
	"context"
	"encoding/json"
	"net/http"
)

// BoardDirVariable names, in a board's environment, the folder in which it gets the event files.
const BoardDirVariable = "TFMESOS_BOARD_DIR"

// BoardRequest is the body of POST /v1/boards.
type BoardRequest struct {
	// Jobs are those whose event files are wanted.
	Jobs []JobRef `json:"jobs"`
	// Task is the id of a running task with python3, whose folder $TFMESOS_BOARD_DIR gets what it lacks of them. Without it they are only counted.
	Task string `json:"task,omitempty"`
}

// Board says what a BoardRequest has found.
type Board struct {
	// Jobs are those of the request, each with its run.
	Jobs []JobRef `json:"jobs"`
	// Files counts their event files.
	Files int `json:"files"`
	// Live says that more may come, since a run has not ended.
	Live bool `json:"live"`
	// Partial says that there was no time for all. The next request goes on.
	Partial bool `json:"partial,omitempty"`
	// Warnings name what could not be read.
	Warnings []string `json:"warnings,omitempty"`
}

// RefreshBoard has the server bring a task's copy of runs' event files up to date. The caller must own them all, or be an admin.
func (c *Client) RefreshBoard(ctx context.Context, request BoardRequest) (Board, error) {
	body, _ := json.Marshal(request) // text always encodes
	return decode[Board](c.do(ctx, http.MethodPost, "/v1/boards", nil, body))
}
