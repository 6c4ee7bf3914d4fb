"""Where a user's credential comes from, unless it is written down.

To fetch one takes asyncio, which a small command otherwise does without. Hence the late imports.
"""

from typing import TYPE_CHECKING

from multikueue.kube.access.contexts import Context
from multikueue.kube.access.credentials import Issuer, TokenFile
from multikueue.model.errors import Problem

if TYPE_CHECKING:
    from multikueue.kube.access.renewal import Renewal


def issuer_of(context: Context, on_terminal: bool) -> Issuer | None:
    """As for kubectl, a credential that is written down goes before one that must be fetched."""
    user, file = context.user, context.user_file.absolute()
    if user.token_file:
        return TokenFile(file.parent / user.token_file, user.token)
    if user.token or user.username:
        return None
    if provider := user.auth_provider:
        if provider.name != "oidc":
            advice = "use your cloud's exec plugin, such as gke-gcloud-auth-plugin or kubelogin"
            raise Problem(f"kubectl too has no auth-provider {provider.name}; {advice}")
        from multikueue.kube.access.oidc_provider import OidcProvider

        return OidcProvider(provider.config, file)
    if user.exec and not user.certificate:
        from multikueue.kube.access.exec_plugin import plugin_of

        return plugin_of(user.exec, file.parent, context.cluster, on_terminal)
    return None


def renewal_of(issuer: Issuer) -> "Renewal":
    from multikueue.kube.access.renewal import Renewal

    return Renewal(issuer)
