"""`tf.flags.tf_decorator.tf_stack`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.platform.stacks import (
        CurrentModuleFilter as CurrentModuleFilter, StackFrame as StackFrame, StackTraceFilter as StackTraceFilter,
        StackTraceMapper as StackTraceMapper, StackTraceTransform as StackTraceTransform, TB_CODEDICT as TB_CODEDICT,
        TB_FILENAME as TB_FILENAME, TB_FUNCNAME as TB_FUNCNAME, TB_LINENO as TB_LINENO, convert_stack as convert_stack,
        extract_stack as extract_stack,
    )

_namespaces.complete(__name__)
