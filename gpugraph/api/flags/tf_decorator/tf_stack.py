"""`tf.flags.tf_decorator.tf_stack`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.platform.stacks import extract_stack as extract_stack
    from gpugraph.platform.stacks import convert_stack as convert_stack
    from gpugraph.platform.stacks import TB_LINENO as TB_LINENO
    from gpugraph.platform.stacks import TB_FUNCNAME as TB_FUNCNAME
    from gpugraph.platform.stacks import TB_FILENAME as TB_FILENAME
    from gpugraph.platform.stacks import TB_CODEDICT as TB_CODEDICT
    from gpugraph.platform.stacks import StackTraceTransform as StackTraceTransform
    from gpugraph.platform.stacks import StackTraceMapper as StackTraceMapper
    from gpugraph.platform.stacks import StackTraceFilter as StackTraceFilter
    from gpugraph.platform.stacks import StackFrame as StackFrame
    from gpugraph.platform.stacks import CurrentModuleFilter as CurrentModuleFilter

_namespaces.complete(__name__)
