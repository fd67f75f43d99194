from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.template.loader import render_to_string
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from django_recs.pages.rendering import list_context
from django_recs.pages.spec import TagOptions
from django_recs.results import clicks
from django_recs.shop.arguments import BadArgument


@require_safe
@never_cache
def fragment(request: HttpRequest) -> HttpResponse:
    """The HTML of a deferred list, for the caller."""
    try:
        spec = TagOptions.from_signed(request.GET.get("list", ""))
    except BadArgument as error:
        return HttpResponseBadRequest(str(error), content_type="text/plain")
    if not (recommendations := spec.recommendations(request, personal=True)):
        return HttpResponse()
    html = render_to_string(spec.template, list_context(spec, recommendations), request)
    response = HttpResponse(clicks.marked(html, spec.name, recommendations))
    response["X-Recs-List"] = spec.name
    return response
