//go:build !linux

package rig

import "syscall"

// DiesWithParent can ask for nothing here, so only the test's cleanup ends a child.
func DiesWithParent() *syscall.SysProcAttr { return nil }
